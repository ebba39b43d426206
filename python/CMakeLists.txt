# The package is put together in python/ of the build folder, which can be used as PYTHONPATH.
if(WEFT_BUILD_PYTHON STREQUAL AUTO)
  set(demand QUIET)
else()
  set(demand REQUIRED)
endif()
find_package(Python3 3.11 ${demand} COMPONENTS Interpreter Development.Module)
if(Python3_FOUND)
  find_package(pybind11 2.10 CONFIG ${demand})
endif()
if(NOT pybind11_FOUND)
  message(STATUS "The Python module is left out, as it needs pybind11 and Python's headers")
  return()
endif()

set(package ${CMAKE_CURRENT_BINARY_DIR}/weft)
file(GLOB sources CONFIGURE_DEPENDS binding/*.cpp)
file(GLOB files CONFIGURE_DEPENDS weft/*.py weft/*.pyi weft/py.typed)
foreach(file IN LISTS files)
  cmake_path(GET file FILENAME name)
  configure_file(${file} ${package}/${name} COPYONLY)
endforeach()

# The reader and the analyses are linked in, so that a wheel needs no other file of weft's.
Python3_add_library(weft_python MODULE WITH_SOABI ${sources})
set_target_properties(weft_python PROPERTIES OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package}
                      CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
target_include_directories(weft_python PRIVATE .)
target_link_libraries(weft_python PRIVATE weft_tables pybind11::headers)
target_link_options(weft_python PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/binding/exports.map)
set_source_files_properties(binding/module.cpp PROPERTIES COMPILE_DEFINITIONS WEFT_VERSION="${PROJECT_VERSION}")
weft_warnings(weft_python)
weft_sanitizers(weft_python)
weft_group_sources(weft_python)

# span, event and counter are a module of their own, so that a program that only traces does not load the reader.
file(GLOB sources CONFIGURE_DEPENDS tracing/*.c)
Python3_add_library(weft_python_tracing MODULE WITH_SOABI ${sources})
set_target_properties(weft_python_tracing PROPERTIES OUTPUT_NAME _tracing LIBRARY_OUTPUT_DIRECTORY ${package}
                      C_VISIBILITY_PRESET hidden LINKER_LANGUAGE C)
target_link_libraries(weft_python_tracing PRIVATE weft::trace)
target_link_options(weft_python_tracing PRIVATE LINKER:--as-needed
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/tracing/exports.map)
# NDEBUG turns off the assertions in Python's inline functions.
target_compile_definitions(weft_python_tracing PRIVATE NDEBUG WEFT_VERSION="${PROJECT_VERSION}")
weft_warnings(weft_python_tracing)
weft_sanitizers(weft_python_tracing)
add_dependencies(weft_python weft_python_tracing)

# Where this Python looks for packages, relative to its own prefix.
execute_process(
  COMMAND ${Python3_EXECUTABLE} -c "import os, sysconfig as s; print(os.path.relpath(s.get_path('platlib'), s.get_path('data')))"
  OUTPUT_VARIABLE folder OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
set(WEFT_INSTALL_PYTHONDIR ${folder} CACHE STRING "Where the Python package is installed, below the prefix")
install(TARGETS weft_python weft_python_tracing DESTINATION ${WEFT_INSTALL_PYTHONDIR}/weft COMPONENT python)
install(FILES ${files} DESTINATION ${WEFT_INSTALL_PYTHONDIR}/weft COMPONENT python)
