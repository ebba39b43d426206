# The functions that every folder's CMakeLists.txt is written with.

set(CMAKE_C_STANDARD 11)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

# Adds every folder that has a CMakeLists.txt and lies directly in one of the given folders.
function(weft_add_folders)
  foreach(parent IN LISTS ARGN)
    file(GLOB lists CONFIGURE_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/${parent}/*/CMakeLists.txt)
    foreach(list IN LISTS lists)
      cmake_path(GET list PARENT_PATH folder)
      cmake_path(GET folder FILENAME name)
      if(WEFT_BUILD_TOOLS OR name MATCHES "^(wire|unwind|runtime)$")
        add_subdirectory(${folder})
      endif()
    endforeach()
  endforeach()
endfunction()

function(weft_warnings target)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-sign-conversion
                                           -Wno-missing-field-initializers)
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    # gcc 12 reports overlaps that cannot happen inside std::string's operator+.
    target_compile_options(${target} PRIVATE -Wno-restrict)
  endif()
  if(WEFT_WERROR)
    target_compile_options(${target} PRIVATE -Werror)
  endif()
endfunction()

function(weft_sanitizers target)
  if(WEFT_SANITIZE)
    target_compile_options(${target} PRIVATE -fsanitize=address,undefined -fno-sanitize-recover=all)
    target_link_options(${target} PRIVATE -fsanitize=address,undefined)
  endif()
  if(WEFT_BUILD_FUZZERS)
    target_compile_options(${target} PRIVATE -fsanitize=fuzzer-no-link)
  endif()
endfunction()

# Most of the time that a small file takes goes to the standard library's headers and templates, so a target's files
# are compiled together, as WEFT_COMPILE_BY says. Their private names must therefore differ.
function(weft_group_sources target)
  if(WEFT_COMPILE_BY STREQUAL "file")
    return()
  endif()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  # -Wshadow and -Wsubobject-linkage would take the files for one.
  target_compile_options(${target} PRIVATE -Wno-shadow
                         "$<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wshadow=local;-Wno-subobject-linkage>")
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources INCLUDE REGEX "\\.cpp$")
  foreach(source IN LISTS sources)
    set(group all)
    if(WEFT_COMPILE_BY STREQUAL "folder")
      cmake_path(GET source PARENT_PATH folder)
      cmake_path(GET folder FILENAME group)
    endif()
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

# weft_layer([FREESTANDING] [USES folder...] [LINKS library...])
#
# Builds the current folder below src/, with its subfolders, as the static library weft_<folder> (a slash
# becomes an underscore). The build fails if a file includes a header from a folder that USES does not name.
# FREESTANDING code runs inside traced programs, so it has no exceptions, RTTI or sanitizers.
function(weft_layer)
  cmake_parse_arguments(PARSE_ARGV 0 layer "FREESTANDING" "" "USES;LINKS")
  cmake_path(RELATIVE_PATH CMAKE_CURRENT_SOURCE_DIR BASE_DIRECTORY ${PROJECT_SOURCE_DIR}/src
             OUTPUT_VARIABLE folder)
  string(REPLACE / _ target weft_${folder})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp *.hpp)
  list(JOIN layer_USES , uses)
  add_library(${target} STATIC ${sources})
  # Checking any earlier would keep a folder from being compiled until those that it uses are built.
  add_custom_command(
    TARGET ${target} PRE_LINK
    COMMAND ${CMAKE_COMMAND} -DFOLDER=${CMAKE_CURRENT_SOURCE_DIR} -DALLOWED=${folder},${uses}
            -P ${PROJECT_SOURCE_DIR}/cmake/CheckIncludes.cmake)
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden
                        VISIBILITY_INLINES_HIDDEN ON LINKER_LANGUAGE CXX OPTIMIZE_DEPENDENCIES ON)
  target_include_directories(${target} PUBLIC ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
  list(TRANSFORM layer_USES REPLACE / _)
  list(TRANSFORM layer_USES PREPEND weft_)
  target_link_libraries(${target} PUBLIC ${layer_USES} ${layer_LINKS})
  weft_warnings(${target})
  if(layer_FREESTANDING)
    target_compile_options(${target} PRIVATE -O2 -fno-exceptions -fno-rtti -fno-threadsafe-statics)
  else()
    weft_sanitizers(${target})
    weft_group_sources(${target})
    if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64 AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
      # gcc would clear a structure of a hundred bytes with `rep stos`, which takes some 30 cycles to start.
      target_compile_options(${target} PRIVATE -mmemset-strategy=vector_loop:256:noalign,libcall:-1:noalign)
    endif()
  endif()
endfunction()

# weft_program(name SOURCES file... [LINKS library...] [UNSANITIZED])
#
# An executable in bin/. UNSANITIZED is for programs that are there to be traced.
function(weft_program name)
  cmake_parse_arguments(PARSE_ARGV 1 program "UNSANITIZED" "" "SOURCES;LINKS")
  add_executable(${name} ${program_SOURCES})
  target_link_libraries(${name} PRIVATE ${program_LINKS})
  weft_warnings(${name})
  if(NOT program_UNSANITIZED)
    weft_sanitizers(${name})
  endif()
endfunction()
