# What is installed beside the programs: the manual, and pages and completions made from the commands' own
# descriptions.
install(FILES ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/CHANGELOG.md DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/examples DESTINATION ${CMAKE_INSTALL_DOCDIR} PATTERN CMakeLists.txt EXCLUDE)

if(CMAKE_CROSSCOMPILING AND NOT CMAKE_CROSSCOMPILING_EMULATOR)
  message(STATUS "Manual pages and completions are left out, as making them needs CMAKE_CROSSCOMPILING_EMULATOR")
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS generator/*.cpp)
weft_program(weft_generator SOURCES ${sources} "$<FILTER:$<TARGET_OBJECTS:weft_cli>,EXCLUDE,/main\\.cpp\\.o$>"
             LINKS weft_cli)
target_include_directories(weft_generator PRIVATE .)

set(share ${CMAKE_CURRENT_BINARY_DIR}/share)
add_custom_command(
  OUTPUT ${share}/man1/weft.1 ${share}/weft ${share}/_weft ${share}/weft.fish
  COMMAND ${CMAKE_COMMAND} -E rm -rf ${share}
  COMMAND weft_generator ${share} ${PROJECT_VERSION}
  DEPENDS weft_generator
  COMMENT "Writing manual pages and completions")
add_custom_target(weft_pages ALL DEPENDS ${share}/man1/weft.1)

install(DIRECTORY ${share}/man1 DESTINATION ${CMAKE_INSTALL_MANDIR})
install(FILES ${share}/weft DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES ${share}/_weft DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions)
install(FILES ${share}/weft.fish DESTINATION ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)
