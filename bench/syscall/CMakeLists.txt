weft_program(bench_syscall SOURCES calls.c UNSANITIZED)
