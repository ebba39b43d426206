weft_program(manual_server UNSANITIZED SOURCES server.cpp LINKS weft::trace)
target_compile_options(manual_server PRIVATE -O0 -g)
