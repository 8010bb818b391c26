# The program, the shared libraries, and how they are installed and packaged.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

add_executable(assay_program cli/main.cc)
set_target_properties(assay_program PROPERTIES OUTPUT_NAME assay)
target_link_libraries(assay_program PRIVATE assay_cli)

set_target_properties(assay_program PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)

# Makes the shared library assay::<name> from the other arguments and the layers up to `layer`.
function(assay_add_library target name file layer)
  add_library(${target} SHARED $<TARGET_OBJECTS:assay_api_core> ${ARGN})
  add_library(assay::${name} ALIAS ${target})
  target_link_libraries(${target} PRIVATE ${layer})
  target_compile_features(${target} INTERFACE cxx_std_20)
  target_include_directories(${target} INTERFACE
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_link_options(${target} PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/api/exports.map)
  if(NOT ASSAY_SANITIZE) # Keeps the core from calling the tools.
    target_link_options(${target} PRIVATE LINKER:--no-undefined)
  endif()
  # Until 1.0 a minor release may change the layout of C++ types.
  set_target_properties(${target} PROPERTIES VERSION ${PROJECT_VERSION}
    SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
    OUTPUT_NAME ${file} EXPORT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
    INSTALL_RPATH_USE_LINK_PATH ON)
endfunction()

assay_add_library(assay_library assay assay assay_workflows $<TARGET_OBJECTS:assay_api_tools>)
# Of the tools it has only the comparison of two tensors, which the C API and the matchers need.
assay_add_library(assay_runtime_library runtime assay-runtime assay_runtime
  api/general_formats.cc analysis/compare/metrics.cc)
target_compile_options(assay_runtime_library PRIVATE $<$<CONFIG:Release>:-O1>)

if(NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/assay)
install(TARGETS assay_program)
install(TARGETS assay_library assay_runtime_library EXPORT assay)
install(DIRECTORY include/assay TYPE INCLUDE)
install(EXPORT assay NAMESPACE assay:: FILE assayConfig.cmake DESTINATION ${package_folder})
write_basic_package_version_file(assayConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/assayConfigVersion.cmake DESTINATION ${package_folder})
file(RELATIVE_PATH prefix_from_pc /${CMAKE_INSTALL_LIBDIR}/pkgconfig /)
configure_file(cmake/assay.pc.in assay.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/assay.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
install(FILES LICENSE README.md third_party/NOTICES.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_MAINTAINER "The assay developers")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
include(CPack)
