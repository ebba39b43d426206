weft_layer(USES base model LINKS PkgConfig::traceevent)
