//! A Rust program's crash. A comment names each line that a test looks for.

#[repr(C)]
struct Session {
    name: [u8; 16],
    user: *const u64,
}

#[inline(never)]
fn set_name(session: &mut Session, name: &[u8]) {
    unsafe { std::ptr::copy_nonoverlapping(name.as_ptr(), session.name.as_mut_ptr(), name.len()) }; // copy
    println!("{}", session.name[0]);
}

#[inline(never)]
fn id_of(session: &Session) -> u64 {
    unsafe { std::ptr::read_volatile(session.user) } // use
}

fn main() {
    let id = 7;
    let mut session = Box::new(Session { name: [0; 16], user: &id });
    set_name(&mut session, &vec![b'A'; 22 + std::env::args().count()]);
    println!("{}", id_of(&session));
}
