weft_program(accounts UNSANITIZED SOURCES accounts.c)
target_compile_options(accounts PRIVATE -g -O0)
