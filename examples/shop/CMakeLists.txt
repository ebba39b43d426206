weft_program(shop UNSANITIZED SOURCES shop.cpp LINKS weft::trace Threads::Threads)
target_compile_options(shop PRIVATE -g)
