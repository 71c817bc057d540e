# What `cmake --install` installs, and the two packages that `cpack` makes of it.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)
set(packaging ${PROJECT_SOURCE_DIR}/packaging)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME library)
set(config ${CMAKE_INSTALL_LIBDIR}/cmake/mayfly)
install(TARGETS mayfly mayfly_api EXPORT mayflyTargets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT mayflyTargets NAMESPACE mayfly:: DESTINATION ${config})
install(DIRECTORY include/mayfly TYPE INCLUDE)
# A later release keeps every program working.
write_basic_package_version_file(mayflyConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/mayflyConfig.cmake ${PROJECT_BINARY_DIR}/mayflyConfigVersion.cmake DESTINATION ${config})
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/libmayfly-dev RENAME copyright)

if(NOT MAYFLY_PROGRAM)
  return()
endif()
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME program)
install(TARGETS mayfly_program)
install(DIRECTORY policies DESTINATION ${CMAKE_INSTALL_DATADIR}/mayfly)
install(FILES ${packaging}/prometheus/alerts.yaml DESTINATION ${CMAKE_INSTALL_DATADIR}/mayfly)
install(FILES LICENSE TYPE DOC RENAME copyright)
install(FILES README.md SECURITY.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)
foreach(shell IN ITEMS bash=bash-completion/completions/mayfly zsh=zsh/vendor-completions/_mayfly
                       fish=fish/vendor_completions.d/mayfly.fish)
  string(REGEX MATCH "([a-z]*)=(.*)/(.*)" _ ${shell})
  install(FILES ${packaging}/completions/mayfly.${CMAKE_MATCH_1}
          DESTINATION ${CMAKE_INSTALL_DATADIR}/${CMAKE_MATCH_2} RENAME ${CMAKE_MATCH_3})
endforeach()
if(NOT CMAKE_CROSSCOMPILING)
  add_custom_command(
    OUTPUT mayfly.1.gz
    COMMAND ${packaging}/man/write $<TARGET_FILE:mayfly_program> mayfly.1.gz
    DEPENDS mayfly_program ${packaging}/man/write ${packaging}/man/mayfly.1.in
    VERBATIM)
  add_custom_target(mayfly_manual ALL DEPENDS mayfly.1.gz)
  install(FILES ${PROJECT_BINARY_DIR}/mayfly.1.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()

# Only the .deb has the service, whose user and paths it sets up.
install(FILES ${packaging}/debian/mayfly.service DESTINATION /lib/systemd/system
        COMPONENT service EXCLUDE_FROM_ALL)
install(FILES ${packaging}/debian/default DESTINATION /etc/default RENAME mayfly
        COMPONENT service EXCLUDE_FROM_ALL)
install(FILES ${packaging}/debian/logrotate DESTINATION /etc/logrotate.d RENAME mayfly
        COMPONENT service EXCLUDE_FROM_ALL)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The mayfly authors")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "runs untrusted code in single-use sandboxes")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_MAYFLY_PACKAGE_NAME mayfly)
set(CPACK_DEBIAN_MAYFLY_DESCRIPTION "The command line, the policy linter and the HTTP server.")
set(CPACK_DEBIAN_MAYFLY_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_MAYFLY_PACKAGE_DEPENDS "passwd, init-system-helpers")
set(CPACK_DEBIAN_MAYFLY_PACKAGE_SUGGESTS "docker.io | docker-ce, runsc, bubblewrap, logrotate")
set(CPACK_DEBIAN_MAYFLY_PACKAGE_CONTROL_EXTRA conffiles postinst prerm postrm)
list(TRANSFORM CPACK_DEBIAN_MAYFLY_PACKAGE_CONTROL_EXTRA PREPEND ${packaging}/debian/)
set(CPACK_DEBIAN_LIBRARY_PACKAGE_NAME libmayfly-dev)
set(CPACK_DEBIAN_LIBRARY_DESCRIPTION "The C++20 library, its headers and its CMake package.")
set(CPACK_DEBIAN_LIBRARY_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_LIBRARY_PACKAGE_DEPENDS
    "pkg-config, libexpected-dev, libcurl4-openssl-dev, libssl-dev, libyaml-cpp-dev, libspdlog-dev, libarchive-dev, libseccomp-dev")
set(CPACK_COMPONENTS_ALL program service library)
include(CPack)
cpack_add_component(program GROUP mayfly)
cpack_add_component(service GROUP mayfly)
