weft_layer(USES base reader replay symbols)
