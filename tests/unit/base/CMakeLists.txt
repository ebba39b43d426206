weft_unit_tests(base LINKS weft_base)
