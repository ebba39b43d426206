weft_program(bench_convert_workload UNSANITIZED SOURCES workload.c LINKS weft::trace)
