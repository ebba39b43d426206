weft_layer(LINKS fmt::fmt)
