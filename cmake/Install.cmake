# What `cmake --install` installs.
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
