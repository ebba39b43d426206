weft_layer(USES base formats/ctf_writer formats/ftrace)
