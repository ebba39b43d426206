weft_program(slowest_spans SOURCES slowest_spans.cpp LINKS weft::weft)
weft_program(longest_waits SOURCES longest_waits.cpp LINKS weft::weft)
