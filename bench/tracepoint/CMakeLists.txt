pkg_check_modules(lttng_ust REQUIRED IMPORTED_TARGET lttng-ust)

weft_program(bench_tracepoint UNSANITIZED SOURCES workload.c with_weft.c LINKS weft::trace Threads::Threads)
weft_program(bench_tracepoint_floor UNSANITIZED SOURCES workload.c with_floor.c LINKS Threads::Threads)
weft_program(bench_tracepoint_lttng UNSANITIZED SOURCES workload.c with_lttng.c
             LINKS PkgConfig::lttng_ust Threads::Threads)
target_include_directories(bench_tracepoint_lttng PRIVATE .)
# LTTng's macros are not written for these.
target_compile_options(bench_tracepoint_lttng PRIVATE -Wno-pedantic -Wno-conversion)
weft_program(bench_user_events UNSANITIZED SOURCES user_events.c LINKS weft::trace)
