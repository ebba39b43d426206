weft_layer(USES base model symbols unwind formats/ftrace formats/known_events LINKS PkgConfig::zstd)
