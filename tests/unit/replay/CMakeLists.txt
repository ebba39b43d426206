weft_unit_tests(replay LINKS weft_analysis weft_replay)
