"""Random x86-64 programs, which print every register and the flags once traced() has returned."""

from pathlib import Path

CPU_FLAGS = set(Path("/proc/cpuinfo").read_text().split())
REGISTERS = ["rax", "rbx", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11", "r12", "r13", "r14"]
CONDITIONS = ["e", "ne", "l", "ge", "b", "a", "s", "p", "o"]
FUNCTIONS = 6


def _vector_accesses(random, base, operand):
    """Those that this CPU has. Masks and indexes come from the random bytes of `data`."""
    other = f"{random.randrange(64)}({base})"
    bits = f"{random.randrange(64)}({base})"
    kind, size, shift = random.choice([("d", 4, 28), ("q", 8, 61)])
    width = random.choice([8, 16, 32, 64])
    wide = random.choice(["%xmm17", "%ymm17", "%zmm17"])
    masked = f"kmovq {bits}, %k1; vmovdqu64 {other}, %zmm17"
    indexes = f"vpsrl{kind} ${shift}, {bits}, %zmm18"
    by_flag = {
        "avx2": [
            f"vmovdqu {operand}, %ymm3; vpaddb {other}, %ymm3, %ymm3; vmovdqu %ymm3, {operand}",
            f"vpbroadcastw {operand}, %ymm3; vpmovzxbw {bits}, %ymm3; vextracti128 $1, %ymm3, {other}",
            f"vmovdqu {other}, %xmm3; vpinsrb $3, {operand}, %xmm3, %xmm3; vpextrw $1, %xmm3, {bits}",
            f"vmovdqu {bits}, %ymm4; vpmaskmov{kind} {operand}, %ymm4, %ymm3; vpmaskmov{kind} %ymm4, %ymm4, {other}",
            f"vmovdqu {bits}, %xmm4; lea {other}, %rdi; maskmovdqu %xmm4, %xmm4; mov %rbx, %rdi",
            f"vmovdqu {bits}, %ymm4; vmovdqu {other}, %ymm3; vpsrl{kind} ${shift}, %ymm3, %ymm5; "
            f"vpgather{kind}{kind} %ymm4, 3({base}, %ymm5, {size}), %ymm3; vmovdqu %ymm3, {operand}",
        ],
        "avx512bw": [
            f"{masked}; vmovdqu{width} {operand}, {wide}{{%k1}}; vmovdqu{width} {wide}, {bits}{{%k1}}",
            f"{masked}; vpadd{kind} {operand}{{1to{64 // size}}}, %zmm17, %zmm17{{%k1}}; vmovdqu64 %zmm17, {other}",
            f"{masked}; vpexpand{kind} {operand}, {wide}{{%k1}}; vpcompress{kind} {wide}, {bits}{{%k1}}",
            f"{masked}; vpmov{kind}b {wide}, {operand}{{%k1}}; vpcmpub $1, {bits}, {wide}, %k2{{%k1}}; kmovw %k2, {other}",
            f"{masked}; {indexes}; vpgather{kind}{kind} 5({base}, %zmm18, {size}), %zmm17{{%k1}}",
            f"{masked}; {indexes}; vpscatter{kind}{kind} %zmm17, 5({base}, %zmm18, {size}){{%k1}}",
        ],
    }
    return [choice for flag, choices in by_flag.items() if flag in CPU_FLAGS for choice in choices]


def _system_call(random, base):
    """One that writes to `data`."""
    first, second, third = (f"lea {random.randrange(96)}({base})" for _ in range(3))
    calls = [
        f"mov $118, %eax; {first}, %rdi; {second}, %rsi; {third}, %rdx",  # getresuid
        f"mov $14, %eax; mov $0, %edi; mov $0, %esi; {first}, %rdx; mov $8, %r10d",  # rt_sigprocmask
        f"mov $89, %eax; lea link(%rip), %rdi; {first}, %rsi; mov ${random.randrange(1, 30)}, %edx",  # readlink
    ]
    return f"{random.choice(calls)}; syscall; mov %rbx, %rcx; mov %rbx, %rdx; mov %rbx, %rsi; mov %rbx, %rdi"


def _access(random, first, second):
    """Instructions with many kinds of operand, which stay within `data`."""
    offset = random.randrange(32)
    index = random.randrange(4)
    scale = random.choice([1, 2, 4, 8])
    base = random.choice(["%r15", "%r11"])
    operand = random.choice([f"{offset}({base})", f"{offset}({base}, %rbp, {scale})", f"data+{offset}(%rip)"])
    first, second = (name if name != base else "%rdx" for name in (first, second))
    byte = random.choice(["%al", "%bl", "%r9b"])
    string = f"lea {offset}({base}), %rsi; lea {random.randrange(32, 64)}({base}), %rdi; mov ${index}, %ecx"
    forget = "mov %rbx, %rsi; mov %rbx, %rdi"
    width = random.choice("bwlq")
    choices = [
        f"mov {operand}, {first}; mov {first}, {operand}",
        f"movzbq {operand}, {first}; movswq {operand}, {second}; mov {operand}, {byte}; mov {byte}, {operand}",
        f"mov{width} ${random.randrange(-128, 128)}, {operand}; not{width} {operand}; cmp{width} $1, {operand}",
        f"mov ${random.getrandbits(32)}, %r8d; lea -5(%r8), {first}; sub $9, {first}; mov {first}, {operand}",
        f"set{random.choice(CONDITIONS)} {operand}",
        f"lock xadd {first}, 8({base}); xchg {second}, 16({base}); lock incl 4({base})",
        f"mov 8({base}), %rax; lock cmpxchg %rbx, {8 * index}({base})",
        f"mov ({base}), %rax; mov 8({base}), %rdx; lock cmpxchg16b {16 * index}({base})",
        f"push {operand}; push ${index}; pop {first}; pop 8({base})",
        f"movups {operand}, %xmm1; paddb %xmm1, %xmm2; movups %xmm2, {operand}; movhps %xmm1, {operand}",
        f"fildl {operand}; fstpt {operand}",
        f"{string}; movs{width}; stos{width}; lods{width}; cmps{width}; scas{width}; mov (%rsi), %al; {forget}",
        f"{string}; rep {random.choice(['movs', 'stos'])}{width}; {forget}",
        f"{string}; add $24, %rsi; std; rep movs{width}; cld; cmp %rax, %rbx; {forget}",
        f"{string}; add $24, %rdi; std; rep stos{width}; rep stos{width}; cld; cmp %rax, %rbx; {forget}",
        f"{string}; {random.choice(['repe cmps', 'repne scas'])}{width}; {forget}",
        f"mov ${random.randrange(-200, 200)}, %rcx; btc %rcx, 64({base}); cmp %rax, %rbx",
        f"enter $16, $0; mov {first}, -8(%rbp); leave",
        f"mov %fs:0, %rbp; mov {first}, %fs:local@tpoff; add local@tpoff(%rbp), {second}",
        f"mov $local@tpoff, %rbp; addq $3, %fs:(%rbp); mov %fs:(%rbp), {second}",
        *_vector_accesses(random, base, operand),
        _system_call(random, base),
    ]
    return f"lea data(%rip), {base}; mov ${index}, %ebp; {random.choice(choices)}; mov $7, {base}"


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
        *[lambda: _access(random, first, second)] * 10,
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
        'link: .asciz "/proc/self/exe"',
        ".balign 16",
        "data:",
        *(f".quad {random.getrandbits(63)}" for _ in range(16)),
    ]
    lines += ["table: .quad 0", *(f".quad f{function}" for function in range(1, FUNCTIONS + 1))]
    lines += ['.section .tdata, "awT", @progbits', "local: .quad 5"]
    return "\n".join([*lines, '.section .note.GNU-stack, "", @progbits', ""])
