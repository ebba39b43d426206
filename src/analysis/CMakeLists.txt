weft_layer(USES base model reader replay symbols unwind)

# The names of the system calls, as the C library's headers have them.
set(compiler ${CMAKE_C_COMPILER})
if(CMAKE_C_COMPILER_TARGET AND CMAKE_C_COMPILER_ID STREQUAL Clang)
  list(APPEND compiler --target=${CMAKE_C_COMPILER_TARGET})
endif()
if(CMAKE_SYSROOT)
  list(APPEND compiler --sysroot=${CMAKE_SYSROOT})
endif()
execute_process(COMMAND ${compiler} -E -dM -include sys/syscall.h -x c /dev/null
                OUTPUT_VARIABLE macros COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "#define __NR_[a-z0-9_]+ " calls "${macros}")
list(FILTER calls EXCLUDE REGEX "_(syscalls|arch_specific_syscall) ")
list(TRANSFORM calls REPLACE "#define __NR_([a-z0-9_]+) " "{__NR_\\1, \"\\1\"},")
list(JOIN calls "" calls)
file(CONFIGURE OUTPUT syscall_names.inc CONTENT "${calls}")
set_source_files_properties(schedule/interval.cpp PROPERTIES INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})
