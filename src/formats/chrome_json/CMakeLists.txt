weft_layer(USES base model formats/imported formats/ftrace_text LINKS PkgConfig::simdjson)
