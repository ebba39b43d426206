weft_layer(USES base LINKS ZLIB::ZLIB ${CMAKE_DL_LIBS})
# Only its headers, as the library is loaded when it is needed.
target_include_directories(weft_formats_archive SYSTEM PRIVATE ${archive_INCLUDE_DIRS})
