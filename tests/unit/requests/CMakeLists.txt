weft_unit_tests(requests LINKS weft_capture)
