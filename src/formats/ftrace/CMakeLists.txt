weft_layer(USES base)
