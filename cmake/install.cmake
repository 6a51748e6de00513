# What is installed. The component "system" is for make install and the .deb, and "python" for pip.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

# A wheel holds no links, so each library has only the name that the others ask for.
set(for_python COMPONENT python EXCLUDE_FROM_ALL)
set(python_libraries subpix)
install(DIRECTORY python/subpix python/subpix_native DESTINATION . ${for_python}
    PATTERN __pycache__ EXCLUDE)
install(DIRECTORY include/subpix/ DESTINATION subpix_native/include ${for_python})
if(SUBPIX_COMMAND)
    list(APPEND python_libraries subpix-io subpix-command)
    install(FILES cli/caller.h DESTINATION subpix_native/include ${for_python})
endif()
foreach(library ${python_libraries})
    install(PROGRAMS $<TARGET_FILE:${library}> DESTINATION subpix_native
        RENAME $<TARGET_SONAME_FILE_NAME:${library}> ${for_python})
endforeach()
add_custom_target(python-libraries DEPENDS ${python_libraries})
if(SKBUILD OR NOT SUBPIX_COMMAND)
    return()
endif()

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME system)
file(RELATIVE_PATH to_libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(command PROPERTIES INSTALL_RPATH $ORIGIN/${to_libraries})
set_target_properties(subpix-io PROPERTIES INSTALL_RPATH $ORIGIN EXPORT_NAME io)
install(TARGETS command)
install(TARGETS subpix subpix-io EXPORT subpix INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/subpix TYPE INCLUDE)
install(DIRECTORY docs examples TYPE DOC)
install(FILES CHANGELOG.md LICENSE README.md TYPE DOC)
install(FILES cli/subpix.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions
    RENAME subpix)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/subpix)
install(EXPORT subpix NAMESPACE subpix:: FILE subpix-config.cmake DESTINATION ${package_folder})
write_basic_package_version_file(subpix-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/subpix-config-version.cmake DESTINATION ${package_folder})

file(RELATIVE_PATH to_headers ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
foreach(library subpix subpix-io)
    configure_file(cmake/library.pc.in ${library}.pc @ONLY)
    install(FILES ${PROJECT_BINARY_DIR}/${library}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
    set(requires ${library})
endforeach()

add_custom_command(
    OUTPUT subpix.1
    COMMAND ${CMAKE_COMMAND} -DPROGRAM=$<TARGET_FILE:command> -DVERSION=${PROJECT_VERSION}
        -DOUTPUT=subpix.1 -P ${PROJECT_SOURCE_DIR}/cmake/man_page.cmake
    DEPENDS command cmake/man_page.cmake
    VERBATIM)
if(NOT CMAKE_CROSSCOMPILING AND NOT SUBPIX_SANITIZE)
    add_custom_target(man-page ALL DEPENDS subpix.1)
    install(FILES ${PROJECT_BINARY_DIR}/subpix.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The subpix project")
set(CPACK_PACKAGE_DESCRIPTION "Flow fields, bead tracking, movie alignment and autofocus, on a CPU or a GPU.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "ffmpeg, fonts-dejavu-core")
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON) # which also has dpkg run ldconfig
include(CPack)
