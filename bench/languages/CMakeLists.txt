weft_program(bench_c UNSANITIZED SOURCES workload.c LINKS weft::trace)
