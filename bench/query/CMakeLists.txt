weft_program(bench_query_arrow SOURCES arrow.c LINKS weft::weft)
