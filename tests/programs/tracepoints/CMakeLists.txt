# Each file is one program, or a plug-in if its name says so.
file(GLOB sources CONFIGURE_DEPENDS *.c *.cpp)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  if(name MATCHES "^plugin")
    add_library(${name} MODULE ${source})
    target_link_libraries(${name} PRIVATE weft::trace)
    set_target_properties(${name} PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
    weft_warnings(${name})
  else()
    weft_program(${name} UNSANITIZED SOURCES ${source} LINKS weft::trace)
  endif()
  target_compile_definitions(${name} PRIVATE _GNU_SOURCE)
  # An unused C++ library would take most of the memory that a test may lock.
  target_link_options(${name} PRIVATE LINKER:--as-needed)
endforeach()

weft_program(bare_puppet UNSANITIZED SOURCES puppet.c LINKS weft::trace)
target_compile_definitions(bare_puppet PRIVATE _GNU_SOURCE WITHOUT_OWN_TRACEPOINTS)
