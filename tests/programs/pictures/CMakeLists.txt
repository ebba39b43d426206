weft_program(picture_subject UNSANITIZED SOURCES picture_subject.cpp LINKS weft::trace Threads::Threads)
target_compile_options(picture_subject PRIVATE -O0 -g)
