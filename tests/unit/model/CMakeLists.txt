weft_unit_tests(model LINKS weft_model rapidcheck)
