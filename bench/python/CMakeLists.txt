weft_program(bench_python_workload SOURCES workload.c LINKS weft::trace UNSANITIZED)
