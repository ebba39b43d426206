pkg_check_modules(tracecmd REQUIRED IMPORTED_TARGET libtracecmd libtraceevent libtracefs)

weft_program(bench_tracedat SOURCES follow.cpp LINKS weft::weft)
weft_program(bench_tracedat_peer SOURCES follow_peer.c LINKS PkgConfig::tracecmd UNSANITIZED)
