# Fails if a file below FOLDER includes a project header from outside ALLOWED, a comma-separated list of
# folders below src/.
string(REGEX REPLACE ",$" "" allowed "${ALLOWED}")
string(REPLACE , | allowed "${allowed}")
file(GLOB_RECURSE files ${FOLDER}/*.cpp ${FOLDER}/*.hpp)
foreach(file IN LISTS files)
  file(STRINGS ${file} includes REGEX "^#include \"")
  list(FILTER includes EXCLUDE REGEX "^#include \"(${allowed})/")
  if(includes)
    message(FATAL_ERROR "${file} has ${includes}, but its folder may use only ${ALLOWED}")
  endif()
endforeach()
