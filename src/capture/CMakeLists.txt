weft_layer(USES base wire unwind symbols model formats/ctf_writer formats/ftrace LINKS PkgConfig::elf Zydis::Zydis)
