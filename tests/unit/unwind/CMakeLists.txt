weft_unit_tests(unwind LINKS weft_unwind)
# The frames under test must be as a release build has them.
set_source_files_properties(own_stack_test.cpp PROPERTIES COMPILE_OPTIONS "-O2;-fomit-frame-pointer")
