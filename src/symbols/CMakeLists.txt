weft_layer(USES base unwind LINKS PkgConfig::elf PkgConfig::dw ZLIB::ZLIB)
