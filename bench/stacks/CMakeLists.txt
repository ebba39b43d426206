weft_program(bench_stacks UNSANITIZED SOURCES workload.c LINKS weft::trace)
target_compile_options(bench_stacks PRIVATE -O2 -fomit-frame-pointer)
