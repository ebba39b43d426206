weft_layer(FREESTANDING USES wire unwind)
# The mapper's thread runs these, and has no thread-local storage to keep a canary in.
set_source_files_properties(memory.cpp process.cpp ring_mapping.cpp spill_files.cpp
                            PROPERTIES COMPILE_OPTIONS -fno-stack-protector)

# What programs link: one archive with everything that runs inside them, and no need of the C++ library.
add_library(weft_trace STATIC $<TARGET_OBJECTS:weft_runtime> $<TARGET_OBJECTS:weft_wire>
                              $<TARGET_OBJECTS:weft_unwind>)
add_library(weft::trace ALIAS weft_trace)
set_target_properties(weft_trace PROPERTIES OUTPUT_NAME weft-trace EXPORT_NAME trace LINKER_LANGUAGE C)
target_include_directories(weft_trace INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                                $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
install(TARGETS weft_trace EXPORT weft-trace-targets)
