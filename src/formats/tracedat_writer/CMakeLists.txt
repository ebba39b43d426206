weft_layer(USES base formats/ftrace formats/tracedat LINKS PkgConfig::zstd)
