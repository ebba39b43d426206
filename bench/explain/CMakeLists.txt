weft_program(bench_explain UNSANITIZED SOURCES workload.c LINKS weft::trace Threads::Threads)
target_compile_options(bench_explain PRIVATE -O2 -fomit-frame-pointer)
weft_program(bench_threads UNSANITIZED SOURCES threads.c LINKS Threads::Threads)
