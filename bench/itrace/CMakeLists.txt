weft_program(bench_itrace_loop SOURCES loop.c UNSANITIZED)
target_compile_options(bench_itrace_loop PRIVATE -O0)
