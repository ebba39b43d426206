weft_layer(USES base model formats/ftrace formats/imported)
