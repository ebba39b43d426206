weft_program(print_instructions SOURCES print_instructions.cpp LINKS weft::weft)
