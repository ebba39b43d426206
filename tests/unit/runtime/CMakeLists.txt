weft_unit_tests(runtime LINKS weft_runtime)
