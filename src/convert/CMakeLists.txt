weft_layer(USES base model analysis present reader replay spans symbols formats/ctf formats/ctf_writer formats/ftrace
                formats/known_events formats/side_files formats/tracedat formats/tracedat_writer
           LINKS ZLIB::ZLIB)
target_include_directories(weft_convert SYSTEM PRIVATE ${protozero_include})
