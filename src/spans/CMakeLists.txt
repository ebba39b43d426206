weft_layer(USES base model)
target_include_directories(weft_spans SYSTEM PRIVATE ${protozero_include})
