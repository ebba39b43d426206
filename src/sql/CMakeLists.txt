weft_layer(USES base tables present LINKS PkgConfig::sqlite)
