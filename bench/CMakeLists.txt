find_package(benchmark REQUIRED)

assay_add_layer(bench assay_api Eigen3::Eigen benchmark::benchmark)
add_executable(assay_bench_program main.cc)
set_target_properties(assay_bench_program PROPERTIES OUTPUT_NAME assay_bench)
target_link_libraries(assay_bench_program PRIVATE assay_bench)
