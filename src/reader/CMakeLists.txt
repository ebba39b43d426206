# The reader may use every folder of formats/ but the writers.
file(GLOB formats CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/src/formats/*/CMakeLists.txt)
list(TRANSFORM formats REPLACE "/CMakeLists.txt$" "")
list(FILTER formats EXCLUDE REGEX "_writer$")
weft_layer(USES base model symbols unwind replay ${formats})

# libweft: the same code for other programs. Nothing in it refers to its interface, so that is linked whole.
add_library(weft_shared SHARED $<TARGET_OBJECTS:weft_reader>)
add_library(weft::weft ALIAS weft_shared)
set_target_properties(weft_shared PROPERTIES OUTPUT_NAME weft EXPORT_NAME weft LINKER_LANGUAGE CXX
                      VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
                      LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_libraries(weft_shared PRIVATE weft_reader)
target_link_options(weft_shared PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
                                        LINKER:-Bsymbolic-functions)
target_include_directories(weft_shared PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                              $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(weft_shared INTERFACE cxx_std_20)
weft_sanitizers(weft_shared)

install(TARGETS weft_shared EXPORT weft-targets)
set(headers error.hpp event.hpp export.h instructions.hpp reader.h reader.hpp schema.hpp stack.hpp value.hpp)
list(TRANSFORM headers PREPEND ${PROJECT_SOURCE_DIR}/include/weft/)
install(FILES ${headers} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/weft)
