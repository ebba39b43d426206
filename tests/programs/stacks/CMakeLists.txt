# As a distribution would build them, whatever the preset, but with lines to name.
add_compile_options(-O2 -g -fomit-frame-pointer)

weft_program(stack_subject UNSANITIZED SOURCES stack_subject.cpp LINKS weft::trace Threads::Threads)
weft_program(static_stack_subject UNSANITIZED SOURCES static_subject.c LINKS weft::trace)
target_link_options(static_stack_subject PRIVATE -static)

foreach(protection IN ITEMS none full)
  weft_program(probe_subject_${protection} UNSANITIZED SOURCES probe_subject.cpp)
  target_compile_options(probe_subject_${protection} PRIVATE -fcf-protection=${protection})
endforeach()

weft_program(odd_entries UNSANITIZED SOURCES odd_entries.c)

# Alike in layout, so that one is loaded just where the other was, but with frames of different sizes.
foreach(letter_and_size IN ITEMS a:200 b:900)
  string(REPLACE : ";" parts ${letter_and_size})
  list(GET parts 0 letter)
  list(GET parts 1 size)
  add_library(stack_plugin_${letter} MODULE plugin.c)
  target_compile_definitions(stack_plugin_${letter} PRIVATE INSIDE=inside_${letter} FRAME_BYTES=${size})
  set_target_properties(stack_plugin_${letter} PROPERTIES PREFIX ""
                        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
endforeach()

weft_program(print_stacks SOURCES print_stacks.c LINKS weft::weft)
# A sanitized libweft needs the sanitizers' C++ runtime in the program.
set_target_properties(print_stacks PROPERTIES LINKER_LANGUAGE CXX)
