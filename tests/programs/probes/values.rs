// Functions whose parameters and results the optimiser drops. Each is called once.

static mut SINK: u64 = 0;

fn opaque<T: Copy>(value: T) -> T {
    unsafe { std::ptr::read_volatile(&value) }
}

#[inline(never)]
fn dead(_unused: u32, quantity: u32, unit: u32) -> u32 {
    opaque(quantity * 100 + unit)
}

#[inline(never)]
fn ignored(amount: u64) -> u64 {
    unsafe { std::ptr::write_volatile(std::ptr::addr_of_mut!(SINK), amount) };
    amount * 1000 + 1
}

#[inline(never)]
fn greet(name: &str, is_loud: bool) -> usize {
    println!("{} {}", name, is_loud);
    name.len()
}

fn main() {
    let one = opaque(1);
    ignored(opaque(8));
    println!("{} {}", dead(9 * one, one, 2 * one), greet(opaque(&"tea and milk"[..3]), opaque(true)));
}
