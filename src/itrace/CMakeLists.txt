weft_layer(USES base capture formats/ctf_writer replay symbols LINKS Zydis::Zydis)
