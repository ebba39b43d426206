weft_unit_tests(symbols LINKS weft_symbols)
set_source_files_properties(symbols_test.cpp PROPERTIES COMPILE_OPTIONS -g)
