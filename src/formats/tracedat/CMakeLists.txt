weft_layer(USES base model formats/ftrace LINKS PkgConfig::zstd ZLIB::ZLIB Threads::Threads)
