weft_layer(USES base model reader replay spans symbols unwind LINKS PkgConfig::seccomp Zydis::Zydis)
