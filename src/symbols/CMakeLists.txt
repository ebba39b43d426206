weft_layer(USES base unwind LINKS PkgConfig::elf PkgConfig::dw ZLIB::ZLIB PkgConfig::lzma ${iberty_library}
           ${CMAKE_DL_LIBS})
