"""Random x86-64 programs, which print every register and the flags once traced() has returned."""

REGISTERS = ["rax", "rbx", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11", "r12", "r13", "r14"]
CONDITIONS = ["e", "ne", "l", "ge", "b", "a", "s", "p", "o"]
FUNCTIONS = 6


def _statement(random, function, labels):
    """Instructions whose results, flags included, are defined and hold no address."""
    first, second = (f"%{name}" for name in random.sample(REGISTERS, 2))
    operation = random.choice(["add", "sub", "adc", "sbb", "cmp", "mov", "xchg"])
    memory = random.choice(
        [f"data+{8 * random.randrange(16)}(%rip)", f"-{8 * random.randrange(2, 16)}(%rsp)"]
    )
    shared = f"data+{8 * random.randrange(16)}(%rip)"
    label = f".L{next(labels)}"
    callee = random.randrange(function + 1, FUNCTIONS + 1)

    def nested():
        return _statement(random, function, labels)

    choices = [
        lambda: f"{operation} {first}, {second}",
        lambda: f"{operation} {shared}, {second}",
        lambda: f"{operation} {first}, {shared}",
        lambda: f"addq ${random.randrange(1 << 31)}, {shared}",
        lambda: f"mov {first}, {memory}; jmp {label}; {label}: add {memory}, {second}",
        lambda: f"cmov{random.choice(CONDITIONS)} {shared}, {second}",
        lambda: f"j{random.choice(CONDITIONS)} {label}; {nested()}; {nested()}; {label}:",
        lambda: f"xchg {first}, %rcx; jrcxz {label}; bswap {second}; {label}:",
        lambda: f"mov $3, %ecx; {label}: adc {shared}, %r11; loop {label}",
        lambda: f"pushq $3; {label}: {nested()}; decq (%rsp); jnz {label}; lea 8(%rsp), %rsp",
        lambda: f"push {first}; lea {label}(%rip), {first}; jmp *{first}; {label}: pop {first}",
        lambda: f"call f{callee}",
        lambda: f"call *table+{8 * callee}(%rip)",
        lambda: f"push {first}; pushf; {nested()}; popf; pop {second}",
        lambda: "mov $24, %eax; syscall; mov %rbx, %rcx",
    ]
    return random.choice(choices)()


def random_program(random):
    labels = iter(range(1 << 30))
    lines = [".text"]
    for function in range(FUNCTIONS + 1):
        name = f"f{function}" if function else "traced"
        count = 0 if function == FUNCTIONS else 14 if function else 50
        body = [_statement(random, function, labels) for _ in range(count)]
        lines += [f".type {name}, @function", f"{name}:", *body, "ret", f".size {name}, .-{name}"]
    lines += [".globl main", "main:", "push %rbp"]
    lines += [f"movabs ${random.getrandbits(63)}, %{name}" for name in REGISTERS]
    lines += ["cmp %rax, %rbx", "call traced", "pushf", *(f"push %{name}" for name in REGISTERS)]
    lines += [f"pushq data+{8 * index}(%rip)" for index in range(16)]
    lines += ["mov $30, %ebx", "1: lea format(%rip), %rdi", "mov -8(%rsp, %rbx, 8), %rsi", "xor %eax, %eax"]
    lines += ["call printf@plt", "dec %ebx", "jnz 1b", "xor %edi, %edi", "call exit@plt"]
    lines += [
        ".data",
        'format: .asciz "%lx\\n"',
        "data:",
        *(f".quad {random.getrandbits(63)}" for _ in range(16)),
    ]
    lines += ["table: .quad 0", *(f".quad f{function}" for function in range(1, FUNCTIONS + 1))]
    return "\n".join([*lines, '.section .note.GNU-stack, "", @progbits', ""])
