weft_layer(USES base model reader replay symbols unwind LINKS PkgConfig::seccomp)
