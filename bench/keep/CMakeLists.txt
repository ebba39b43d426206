weft_program(bench_keep UNSANITIZED SOURCES ${PROJECT_SOURCE_DIR}/tests/programs/explain/busy_service.cpp
             LINKS weft::trace Threads::Threads)
target_compile_options(bench_keep PRIVATE -O2 -g -fomit-frame-pointer)

add_library(bench_keep_preload MODULE preload.c)
target_link_libraries(bench_keep_preload PRIVATE weft::trace)
weft_warnings(bench_keep_preload)
