weft_layer(USES base wire model formats/ctf_writer formats/ftrace LINKS PkgConfig::elf)
