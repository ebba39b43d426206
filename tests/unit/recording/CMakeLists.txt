weft_unit_tests(recording LINKS weft_capture)
