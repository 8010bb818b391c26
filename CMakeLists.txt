cmake_minimum_required(VERSION 3.25)
project(assay VERSION 0.3.0 LANGUAGES C CXX
  DESCRIPTION "A reference ONNX runtime with correctly rounded outputs")

option(ASSAY_BUILD_TESTS "Build the tests (needs GoogleTest)" OFF)
option(ASSAY_BUILD_PYTHON "Build the Python package in the build folder (needs nanobind)" OFF)
option(ASSAY_BUILD_BENCHMARKS "Build the benchmarks (needs Google Benchmark)" OFF)
option(ASSAY_UNITY_BUILD "Compile each folder as one unit, which halves a first build" OFF)
set(ASSAY_SANITIZE "" CACHE STRING "Sanitizers, as in -fsanitize=")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_EXTENSIONS ON) # For __int128 and vector types.
set(CMAKE_OPTIMIZE_DEPENDENCIES ON) # The layers compile side by side.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

include(third_party/dependencies.cmake)
include(cmake/layers.cmake)

# Each layer may use only those before it.
assay_add_layer(base fmt::fmt)
assay_add_layer(kernels assay_base TBB::tbb PkgConfig::Exact)
assay_add_layer(formats assay_kernels ONNX::onnx_proto protobuf::libprotobuf
  nlohmann_json::nlohmann_json OpenSSL::Crypto PkgConfig::Zip ZLIB::ZLIB Iconv::Iconv
  JPEG::JPEG PNG::PNG)
set(ASSAY_PARTS_runtime runtime/ir runtime/ops runtime/arithmetic runtime/exec runtime/passes
  runtime/allowance runtime/causes)
assay_add_layer(runtime assay_formats yaml-cpp Eigen3::Eigen)
assay_add_layer(vendors assay_runtime)
assay_embed_files(assay_vendors vendor_files.inc vendors */*.py */*.yaml)
assay_add_layer(analysis assay_vendors Eigen3::Eigen)
assay_embed_files(assay_analysis report_page.inc analysis/report/page *)
assay_embed_files(assay_analysis operator_recipes.inc analysis/probes operators.txt)
assay_add_layer(workflows assay_analysis)
assay_embed_numerics(assay_workflows workflows/golden/numerics.cc base kernels runtime)
assay_add_layer(api/core assay_runtime)
assay_add_layer(api/tools assay_workflows)
# One archive, since the core calls the readers that api/tools defines.
add_library(assay_api STATIC $<TARGET_OBJECTS:assay_api_core> $<TARGET_OBJECTS:assay_api_tools>)
target_link_libraries(assay_api PUBLIC assay_workflows)
assay_add_layer(cli assay_api CLI11::CLI11)
# Only the kernels gain from full optimisation, which takes far longer to compile. The other
# layers spend most of their time on the same headers and templates, which a unit reads once.
foreach(layer IN ITEMS formats runtime api_core vendors analysis workflows api_tools cli)
  target_compile_options(assay_${layer} PRIVATE $<$<CONFIG:Release>:-O1>)
  assay_compile_by_folder(assay_${layer})
endforeach()

# Each of these gives the same names to its own runtime's rounding, so they must not see one another.
set(runtimes exact litert onnxruntime openvino xnnpack)
list(TRANSFORM runtimes REPLACE ".+" runtime/arithmetic/integer/\\0.cc)
set_source_files_properties(${runtimes} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# Every node of every run passes through these.
set_source_files_properties(runtime/exec/executor.cc runtime/exec/values.cc runtime/exec/route.cc runtime/ir/call.cc
  runtime/ir/schema.cc PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)
# These have plain loops over every element of every tensor, for the compiler to vectorise.
set_source_files_properties(runtime/arithmetic/arithmetic.cc runtime/allowance/allowance.cc runtime/allowance/judge.cc
  runtime/allowance/reals.cc runtime/allowance/sensitivity.cc runtime/allowance/terms.cc analysis/diagnose/noise.cc
  analysis/diagnose/grid.cc analysis/diagnose/stretch.cc analysis/diagnose/unit.cc
  runtime/arithmetic/integer/reductions.cc runtime/arithmetic/integer/resizing.cc
  runtime/arithmetic/integer/group.cc PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)

# Only these show the version, so a release recompiles nothing else.
set_property(SOURCE api/core/c_api.cc cli/program.cc formats/manifest.cc APPEND
  PROPERTY COMPILE_DEFINITIONS ASSAY_VERSION="${PROJECT_VERSION}")

if(NOT SKBUILD)
  include(cmake/products.cmake)
endif()
if(SKBUILD OR ASSAY_BUILD_PYTHON)
  add_subdirectory(python)
endif()
if(ASSAY_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(ASSAY_BUILD_BENCHMARKS)
  add_subdirectory(bench)
endif()
