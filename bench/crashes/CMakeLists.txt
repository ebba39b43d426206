weft_program(bench_crashes_workload SOURCES workload.c UNSANITIZED)
target_compile_options(bench_crashes_workload PRIVATE -g -O2)
