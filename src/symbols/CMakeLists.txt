weft_layer(USES base unwind LINKS PkgConfig::elf PkgConfig::dw ZLIB::ZLIB PkgConfig::deflate PkgConfig::zstd
           PkgConfig::lzma ${iberty_library} ${CMAKE_DL_LIBS})
