# Each NAME.cpp here is the libFuzzer target fuzz_NAME. fuzz/run builds and runs one.
file(GLOB targets CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS targets)
  cmake_path(GET source STEM name)
  weft_program(fuzz_${name} SOURCES ${source} LINKS weft_reader)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
endforeach()
target_link_libraries(fuzz_requests PRIVATE weft_capture)
