weft_layer(USES base model LINKS nlohmann_json::nlohmann_json)
