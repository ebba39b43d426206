weft_program(bench_soak UNSANITIZED SOURCES soak.c LINKS weft::trace)
