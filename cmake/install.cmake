# What `cmake --install` and CPack take: the components "sdk" and "programs".
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/tenfold)
set_target_properties(tenfold_client PROPERTIES EXPORT_NAME client)
install(TARGETS tenfold_client tenfold_core tenfold_wire tenfold_proto EXPORT tenfold-targets
        COMPONENT sdk INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY client/cpp/include/tenfold TYPE INCLUDE COMPONENT sdk)
install(DIRECTORY core DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/tenfold COMPONENT sdk FILES_MATCHING PATTERN *.h)
install(DIRECTORY proto/tenfold TYPE INCLUDE COMPONENT sdk)
install(EXPORT tenfold-targets NAMESPACE tenfold:: DESTINATION ${package_folder} COMPONENT sdk)
write_basic_package_version_file(tenfold-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/tenfold-config.cmake cmake/check_compiler.cmake ${PROJECT_BINARY_DIR}/tenfold-config-version.cmake
        DESTINATION ${package_folder} COMPONENT sdk)

if(TENFOLD_BUILD_PROGRAMS)
  # The programs bring their compiler's C++ runtime, which is newer than Debian 12's.
  set(runtime_folder lib/tenfold)
  set_target_properties(tenfold tenfold-server PROPERTIES INSTALL_RPATH $ORIGIN/../${runtime_folder})
  install(TARGETS tenfold tenfold-server COMPONENT programs)
  foreach(library libstdc++.so.6 libgcc_s.so.1)
    execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=${library}
                    OUTPUT_VARIABLE path OUTPUT_STRIP_TRAILING_WHITESPACE)
    file(REAL_PATH ${path} path)
    install(FILES ${path} DESTINATION ${runtime_folder} RENAME ${library} COMPONENT programs)
  endforeach()
  install(FILES LICENSE TYPE DOC RENAME copyright COMPONENT programs)
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The Tenfold project")
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PROGRAMS_PACKAGE_NAME tenfold)
set(CPACK_DEBIAN_PROGRAMS_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PROGRAMS_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PROGRAMS_DESCRIPTION "The server and the command line.")
set(CPACK_DEBIAN_SDK_PACKAGE_NAME libtenfold-dev)
set(CPACK_DEBIAN_SDK_PACKAGE_SECTION libdevel)
# gRPC's CMake package does not load without its code generators.
set(CPACK_DEBIAN_SDK_PACKAGE_DEPENDS "libabsl-dev, libgrpc++-dev, libprotobuf-dev, protobuf-compiler-grpc")
set(CPACK_DEBIAN_SDK_DESCRIPTION "The C++ SDK.")
include(CPack)
