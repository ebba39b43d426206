weft_program(count_switches SOURCES count_switches.cpp LINKS weft::weft)
weft_program(count_switches_c SOURCES count_switches.c LINKS weft::weft)
if(WEFT_SANITIZE)
  # A sanitized libweft needs the sanitizers' C++ runtime in the program.
  set_target_properties(count_switches_c PROPERTIES LINKER_LANGUAGE CXX)
endif()

# The same program written for libtracecmd, to compare with.
pkg_check_modules(tracecmd QUIET IMPORTED_TARGET libtracecmd>=1.3 libtraceevent)
if(tracecmd_FOUND)
  weft_program(count_switches_tracecmd SOURCES count_switches_tracecmd.c LINKS PkgConfig::tracecmd UNSANITIZED)
endif()
