weft_layer(USES base model formats/known_events formats/side_files)
