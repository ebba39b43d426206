weft_unit_tests(keep LINKS weft_capture weft_analysis)
