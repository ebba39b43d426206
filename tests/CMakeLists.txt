find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

# weft_unit_tests(name LINKS library...): the current folder's GoogleTest files, as one program and one test.
function(weft_unit_tests name)
  cmake_parse_arguments(PARSE_ARGV 1 tests "" "" "LINKS")
  file(GLOB sources CONFIGURE_DEPENDS *.cpp *.c)
  weft_program(${name}_tests SOURCES ${sources} LINKS ${tests_LINKS} GTest::gtest_main)
  weft_group_sources(${name}_tests)
  # Optimising the tests themselves would triple their build time.
  target_compile_options(${name}_tests PRIVATE -O0)
  add_test(NAME ${name} COMMAND ${name}_tests)
  set_tests_properties(${name} PROPERTIES ENVIRONMENT RC_PARAMS=seed=1)
endfunction()

weft_add_folders(unit programs)
