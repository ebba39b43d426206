pkg_check_modules(lttng_ust REQUIRED IMPORTED_TARGET lttng-ust)

weft_program(bench_reader SOURCES read.cpp LINKS weft::weft)
weft_program(bench_reader_workload SOURCES workload.c LINKS PkgConfig::lttng_ust Threads::Threads UNSANITIZED)
target_include_directories(bench_reader_workload PRIVATE .)
# LTTng's macros are not written for these.
target_compile_options(bench_reader_workload PRIVATE -Wno-pedantic -Wno-conversion)
