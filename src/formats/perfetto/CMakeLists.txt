weft_layer(USES base model formats/imported LINKS PkgConfig::zstd ZLIB::ZLIB)
target_include_directories(weft_formats_perfetto SYSTEM PRIVATE ${protozero_include})
