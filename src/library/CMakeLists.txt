weft_layer(USES base reader analysis present tables)

# libweft, for other programs. Nothing refers to the public functions, so the layers that have any are linked whole.
add_library(weft_shared SHARED $<TARGET_OBJECTS:weft_reader> $<TARGET_OBJECTS:weft_analysis>
                               $<TARGET_OBJECTS:weft_library>)
add_library(weft::weft ALIAS weft_shared)
set_target_properties(weft_shared PROPERTIES OUTPUT_NAME weft EXPORT_NAME weft LINKER_LANGUAGE CXX
                      VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
                      LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_libraries(weft_shared PRIVATE weft_library)
target_link_options(weft_shared PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
                                        LINKER:-Bsymbolic-functions)
target_include_directories(weft_shared PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                              $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(weft_shared INTERFACE cxx_std_20)
weft_sanitizers(weft_shared)

install(TARGETS weft_shared EXPORT weft-targets)
set(headers arrow.h arrow.hpp call_stack.hpp cause.hpp crash.hpp error.hpp event.hpp explain.hpp export.h
            instructions.hpp profile.hpp reader.h reader.hpp schema.hpp stack.hpp thread.hpp value.hpp)
list(TRANSFORM headers PREPEND ${PROJECT_SOURCE_DIR}/include/weft/)
install(FILES ${headers} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/weft)
