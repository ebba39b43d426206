# As a distribution would build it, whatever the preset, but with lines to name.
weft_program(planted_service UNSANITIZED SOURCES planted_service.cpp LINKS weft::trace Threads::Threads)
target_compile_options(planted_service PRIVATE -O2 -g -fomit-frame-pointer)
