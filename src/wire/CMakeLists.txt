weft_layer(FREESTANDING)
