find_package(GTest REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS support/*.cc oracle/*.cc *_test.cc)
add_executable(assay_tests ${sources})
target_link_libraries(assay_tests PRIVATE assay_api Eigen3::Eigen GTest::gmock_main)
# The oracles' arithmetic is in libraries, so optimising the tests would only slow the build.
target_compile_options(assay_tests PRIVATE -O0)
add_test(NAME unit COMMAND assay_tests)

add_executable(assay_sweep sweep/main.cc oracle/unary.cc oracle/number.cc)
target_link_libraries(assay_sweep PRIVATE assay_api)
