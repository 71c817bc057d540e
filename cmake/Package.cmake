# The .deb files that `cpack` makes of what Install.cmake installs.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The mayfly authors")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "runs untrusted code in single-use sandboxes")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_COMPONENTS_ALL "")

# A program that links the library shares its spdlog, so a portable build does not package it.
if(NOT MAYFLY_PORTABLE)
  list(APPEND CPACK_COMPONENTS_ALL library)
  set(CPACK_DEBIAN_LIBRARY_PACKAGE_NAME libmayfly-dev)
  set(CPACK_DEBIAN_LIBRARY_DESCRIPTION "The C++20 library, its headers and its CMake package.")
  set(CPACK_DEBIAN_LIBRARY_PACKAGE_SECTION libdevel)
  # The library's object files fit only the fmt that they were compiled with.
  set(needs pkg-config libexpected-dev libcurl4-openssl-dev libssl-dev libyaml-cpp-dev libspdlog-dev
            libarchive-dev libseccomp-dev "libfmt-dev (>= ${fmt_VERSION_MAJOR})")
  math(EXPR next_fmt "${fmt_VERSION_MAJOR} + 1")
  list(APPEND needs "libfmt-dev (<< ${next_fmt})")
  list(JOIN needs ", " CPACK_DEBIAN_LIBRARY_PACKAGE_DEPENDS)
endif()

if(MAYFLY_PROGRAM)
  list(APPEND CPACK_COMPONENTS_ALL program service)
  set(CPACK_DEBIAN_MAYFLY_PACKAGE_NAME mayfly)
  set(CPACK_DEBIAN_MAYFLY_DESCRIPTION "The command line, the policy linter and the HTTP server.")
  set(CPACK_DEBIAN_MAYFLY_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_MAYFLY_PACKAGE_DEPENDS "passwd, init-system-helpers")
  set(CPACK_DEBIAN_MAYFLY_PACKAGE_SUGGESTS "docker.io | docker-ce, runsc, bubblewrap, logrotate")
  set(CPACK_DEBIAN_MAYFLY_PACKAGE_CONTROL_EXTRA conffiles postinst prerm postrm)
  list(TRANSFORM CPACK_DEBIAN_MAYFLY_PACKAGE_CONTROL_EXTRA PREPEND ${packaging}/debian/)

  # Only the .deb has the service, whose user and paths it sets up.
  install(FILES ${packaging}/debian/mayfly.service DESTINATION /lib/systemd/system
          COMPONENT service EXCLUDE_FROM_ALL)
  install(FILES ${packaging}/debian/default DESTINATION /etc/default RENAME mayfly
          COMPONENT service EXCLUDE_FROM_ALL)
  install(FILES ${packaging}/debian/logrotate DESTINATION /etc/logrotate.d RENAME mayfly
          COMPONENT service EXCLUDE_FROM_ALL)

  # The licences of the libraries that are compiled into the program ask for their notices.
  set(compiled_in libcli11-dev libexpected-dev libprotozero-dev libutfcpp-dev nlohmann-json3-dev)
  if(MAYFLY_PORTABLE)
    list(APPEND compiled_in libfmt-dev libspdlog-dev libyaml-cpp-dev)
  endif()
  foreach(package IN LISTS compiled_in)
    install(FILES /usr/share/doc/${package}/copyright DESTINATION ${CMAKE_INSTALL_DOCDIR}/${package}
            COMPONENT service EXCLUDE_FROM_ALL)
  endforeach()
endif()

include(CPack)
cpack_add_component(program GROUP mayfly)
cpack_add_component(service GROUP mayfly)
