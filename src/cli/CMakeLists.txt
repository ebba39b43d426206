# The command may use every other layer.
file(GLOB lists CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/src
     ${PROJECT_SOURCE_DIR}/src/*/CMakeLists.txt ${PROJECT_SOURCE_DIR}/src/formats/*/CMakeLists.txt)
list(TRANSFORM lists REPLACE "/CMakeLists.txt$" "" OUTPUT_VARIABLE layers)
list(REMOVE_ITEM layers cli library runtime)
weft_layer(USES ${layers} LINKS CLI11::CLI11)
set_source_files_properties(main.cpp PROPERTIES COMPILE_DEFINITIONS WEFT_VERSION="${PROJECT_VERSION}")
if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  set_source_files_properties(instructions/outcome.cpp instructions/tracing.cpp instructions/worker.cpp
                              PROPERTIES HEADER_FILE_ONLY ON)
endif()

# Commands register themselves, so nothing refers to their files.
weft_program(weft_command SOURCES $<TARGET_OBJECTS:weft_cli> LINKS weft_cli)
set_target_properties(weft_command PROPERTIES OUTPUT_NAME weft)
install(TARGETS weft_command)
