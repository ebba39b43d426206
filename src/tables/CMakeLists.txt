weft_layer(USES base model reader replay spans symbols analysis present)
