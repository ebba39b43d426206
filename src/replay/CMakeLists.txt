weft_layer(USES base LINKS PkgConfig::zstd Zydis::Zydis)
