weft_layer(USES base model formats/ftrace formats/known_events formats/side_files
           LINKS PkgConfig::zstd ZLIB::ZLIB Threads::Threads)
