pkg_check_modules(tracecmd IMPORTED_TARGET libtracecmd libtraceevent libtracefs)
if(tracecmd_FOUND)
  weft_program(tracecmd_fields SOURCES tracecmd_fields.c LINKS PkgConfig::tracecmd UNSANITIZED)
endif()
