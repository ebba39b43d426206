weft_layer(USES base model)
