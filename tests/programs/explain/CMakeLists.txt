# As a distribution would build them, whatever the preset, but with lines to name.
add_compile_options(-O2 -g -fomit-frame-pointer)
weft_program(planted_service UNSANITIZED SOURCES planted_service.cpp LINKS weft::trace Threads::Threads)

# The C library is then in the program's own file.
weft_program(lambda_service UNSANITIZED SOURCES lambda_service.cpp LINKS weft::trace Threads::Threads)
target_link_options(lambda_service PRIVATE -static)

weft_program(contended_service UNSANITIZED SOURCES contended_service.cpp LINKS weft::trace Threads::Threads)
weft_program(waiting_service UNSANITIZED SOURCES waiting_service.c LINKS weft::trace Threads::Threads)
weft_program(busy_service UNSANITIZED SOURCES busy_service.cpp LINKS weft::trace Threads::Threads)
weft_program(stuck_service UNSANITIZED SOURCES stuck_service.c LINKS weft::trace)
weft_program(print_analyses SOURCES print_analyses.cpp LINKS weft::weft)
weft_program(limited_service UNSANITIZED SOURCES limited_service.c LINKS weft::trace Threads::Threads)
weft_program(threaded_server UNSANITIZED SOURCES threaded_server.c LINKS Threads::Threads)
