weft_layer(USES base model formats/ftrace formats/known_events formats/side_files LINKS nlohmann_json::nlohmann_json)
