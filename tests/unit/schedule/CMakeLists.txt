weft_unit_tests(schedule LINKS weft_analysis)
