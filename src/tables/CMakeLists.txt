weft_layer(USES base model reader spans analysis present)
