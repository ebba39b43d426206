weft_program(bench_syscall SOURCES calls.c UNSANITIZED)
target_compile_definitions(bench_syscall PRIVATE _GNU_SOURCE)
