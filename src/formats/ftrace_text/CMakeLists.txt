weft_layer(USES base model formats/imported)
