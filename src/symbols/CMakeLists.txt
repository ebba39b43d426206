weft_layer(USES base LINKS PkgConfig::elf PkgConfig::dw ZLIB::ZLIB)
