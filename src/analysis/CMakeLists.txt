weft_layer(USES base model reader replay symbols unwind)

# The names of the system calls, as the C library's headers have them.
execute_process(COMMAND ${CMAKE_C_COMPILER} -E -dM -include sys/syscall.h -x c /dev/null
                OUTPUT_VARIABLE macros COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "#define __NR_[a-z0-9_]+ [0-9]+\n" calls "${macros}")
list(TRANSFORM calls REPLACE "#define __NR_([a-z0-9_]+) ([0-9]+)" "{\\2, \"\\1\"},")
list(JOIN calls "" calls)
file(CONFIGURE OUTPUT syscall_names.inc CONTENT "${calls}")
set_source_files_properties(schedule/interval.cpp PROPERTIES INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})
