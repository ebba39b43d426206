# The reader may use every folder of formats/ but the writers.
file(GLOB formats CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/src/formats/*/CMakeLists.txt)
list(TRANSFORM formats REPLACE "/CMakeLists.txt$" "")
list(FILTER formats EXCLUDE REGEX "_writer$")
weft_layer(USES base model symbols unwind replay ${formats})
