weft_layer(USES base wire unwind symbols model spans formats/ctf_writer formats/ftrace formats/side_files
           LINKS PkgConfig::elf PkgConfig::bpf PkgConfig::seccomp Threads::Threads Zydis::Zydis)

# The kernel's half of --explain. -g makes the BTF by which libbpf fits the programs to the running kernel.
set(object ${CMAKE_CURRENT_BINARY_DIR}/explain.bpf.o)
set(source ${CMAKE_CURRENT_SOURCE_DIR}/bpf/programs/explain.bpf.c)
add_custom_command(
  OUTPUT ${object}
  COMMAND ${WEFT_BPF_COMPILER} -target bpf -mcpu=v3 -O2 -g -gz -Wall -Wextra $<$<BOOL:${WEFT_WERROR}>:-Werror>
          -ffile-prefix-map=${PROJECT_SOURCE_DIR}=. -fdebug-compilation-dir=. -I${PROJECT_SOURCE_DIR}/src
          -idirafter /usr/include/${CMAKE_LIBRARY_ARCHITECTURE} ${bpf_CFLAGS} -MD -MF ${object}.d
          -c ${source} -o ${object}
  DEPENDS ${source}
  DEPFILE ${object}.d
  COMMAND_EXPAND_LISTS)
enable_language(ASM)
target_sources(weft_capture PRIVATE bpf/object.S)
set_source_files_properties(bpf/object.S PROPERTIES OBJECT_DEPENDS ${object} COMPILE_DEFINITIONS WEFT_OBJECT="${object}")
