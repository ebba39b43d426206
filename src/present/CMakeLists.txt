weft_layer(USES base model symbols replay reader analysis)

# Each file in web/ becomes a constant, which web_files.hpp declares.
file(GLOB web_files CONFIGURE_DEPENDS web/*)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${web_files})
set(constants "")
foreach(path IN LISTS web_files)
  cmake_path(GET path FILENAME name)
  string(MAKE_C_IDENTIFIER ${name} name)
  file(READ ${path} text)
  string(APPEND constants "const char weft::present::web::${name}[] = R\"weft(${text})weft\";\n")
endforeach()
file(CONFIGURE OUTPUT web_files.cpp CONTENT "#include \"present/web_files.hpp\"\n@constants@" @ONLY)
target_sources(weft_present PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/web_files.cpp)
