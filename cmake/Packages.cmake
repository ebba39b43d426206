# Installs what other projects find weft by. All paths are relative, so the prefix can be moved.
include(CMakePackageConfigHelpers)

install(FILES include/weft/trace.h include/weft/define.h DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/weft)
install(DIRECTORY include/weft/detail DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/weft)
install(DIRECTORY rust/weft rust/weft-tracing DESTINATION ${CMAKE_INSTALL_DATADIR}/weft/rust)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/weft)
configure_package_config_file(cmake/weft-config.cmake.in weft-config.cmake INSTALL_DESTINATION ${package_folder})
write_basic_package_version_file(weft-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/weft-config.cmake ${PROJECT_BINARY_DIR}/weft-config-version.cmake
        DESTINATION ${package_folder})

function(weft_install_package name summary)
  set(from ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig)
  file(RELATIVE_PATH to_headers ${from} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  configure_file(cmake/package.pc.in ${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
  install(EXPORT ${name}-targets NAMESPACE weft:: DESTINATION ${package_folder})
endfunction()

weft_install_package(weft-trace "Tracepoints for C and C++ programs")
if(WEFT_BUILD_TOOLS)
  # Lets a program find the shared library under any prefix.
  set(link_options " -Wl,-rpath,\${libdir}")
  if(CMAKE_INSTALL_PREFIX STREQUAL /usr)
    unset(link_options)
  endif()
  weft_install_package(weft "A reader of weft, trace-cmd and LTTng traces")
endif()
