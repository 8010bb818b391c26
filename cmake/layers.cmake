# Flags for all of assay's own code. Exactness needs every product and sum rounded as written.
add_library(assay_options INTERFACE)
target_compile_features(assay_options INTERFACE cxx_std_20)
target_include_directories(assay_options INTERFACE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_compile_options(assay_options INTERFACE
  -fno-fast-math -ffp-contract=off -fno-math-errno -fno-trapping-math
  -Wall -Wextra -Wno-missing-field-initializers -Wno-psabi
  $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>) # GCC 12 misreads std::string concatenation.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 13)
  # It takes each look-up by a temporary name for a reference into that name.
  target_compile_options(assay_options INTERFACE -Wno-dangling-reference)
endif()
if(ASSAY_SANITIZE)
  target_compile_options(assay_options INTERFACE -fsanitize=${ASSAY_SANITIZE}
    -fno-sanitize-recover=all -O1 -g1 -fno-omit-frame-pointer)
  target_link_options(assay_options INTERFACE -fsanitize=${ASSAY_SANITIZE})
  target_compile_definitions(assay_options INTERFACE ASSAY_SANITIZED)
endif()
if(ASSAY_SANITIZE STREQUAL thread)
  # oneTBB's own synchronisation is invisible to the sanitizer, so this file states it instead.
  set_source_files_properties(kernels/context.cc PROPERTIES
    COMPILE_OPTIONS "-fno-sanitize=thread;-DASSAY_TELLS_TSAN")
endif()

# The one list of instruction sets, with their flags. Portable comes first, so that the linker
# prefers its copy of any inline function.
set(ASSAY_ISAS portable)
set(ASSAY_FLAGS_portable -DASSAY_ISA_IS_PORTABLE)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  list(APPEND ASSAY_ISAS avx2 avx512)
  set(ASSAY_FLAGS_avx2 -mavx2 -mfma -mf16c)
  set(ASSAY_FLAGS_avx512 ${ASSAY_FLAGS_avx2} -mavx512f -mavx512cd -mavx512dq -mavx512bw -mavx512vl
    $<$<CXX_COMPILER_ID:GNU>:-Wno-uninitialized -Wno-maybe-uninitialized>) # GCC 12 warns about its own intrinsics.
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  list(APPEND ASSAY_ISAS neon)
endif()

# Fails the target's build if the folder includes a header from a layer that is added after it.
function(assay_check_includes target folder)
  set_property(GLOBAL APPEND PROPERTY ASSAY_LAYERS ${folder})
  get_property(layers GLOBAL PROPERTY ASSAY_LAYERS)
  set(path ${PROJECT_SOURCE_DIR}/${folder})
  string(MAKE_C_IDENTIFIER ${folder}_checked stamp)
  set(script ${PROJECT_SOURCE_DIR}/cmake/check_includes.cmake)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${path}/*.cc ${path}/*.h)
  add_custom_command(OUTPUT ${stamp} DEPENDS ${files} ${script} VERBATIM
    COMMAND ${CMAKE_COMMAND} -DFOLDER=${path} "-DLAYERS=${layers}" -P ${script}
    COMMAND ${CMAKE_COMMAND} -E touch ${stamp})
  target_sources(${target} PRIVATE ${stamp})
endfunction()

# Makes the static library assay_<folder> from a folder's sources, linked to the other arguments.
# Its *.simd.cc files are compiled once per instruction set. ASSAY_PARTS_<folder> orders its subfolders.
function(assay_add_layer folder)
  string(MAKE_C_IDENTIFIER assay_${folder} target)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${folder}/*.cc)
  set(simd_sources ${sources})
  list(FILTER simd_sources INCLUDE REGEX "\\.simd\\.cc$")
  list(FILTER sources EXCLUDE REGEX "(\\.simd|/main)\\.cc$")
  add_library(${target} STATIC ${sources})
  target_link_libraries(${target} PUBLIC assay_options ${ARGN})
  foreach(part IN LISTS ASSAY_PARTS_${folder} ITEMS ${folder})
    assay_check_includes(${target} ${part})
  endforeach()
  if(simd_sources)
    foreach(isa IN LISTS ASSAY_ISAS)
      add_library(${target}_${isa} OBJECT ${simd_sources})
      target_link_libraries(${target}_${isa} PRIVATE assay_options xsimd)
      target_compile_options(${target}_${isa} PRIVATE -DASSAY_ISA=${isa} ${ASSAY_FLAGS_${isa}})
      target_sources(${target} PRIVATE $<TARGET_OBJECTS:${target}_${isa}>)
    endforeach()
  endif()
endfunction()

# With ASSAY_UNITY_BUILD, joins the target's sources into one unit for each folder. So a file-local
# name has to be unique in its folder. CMake leaves out a source that has flags of its own.
function(assay_compile_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${ASSAY_UNITY_BUILD} UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources INCLUDE REGEX "\\.cc$")
  foreach(source IN LISTS sources)
    file(RELATIVE_PATH path ${PROJECT_SOURCE_DIR} ${source})
    cmake_path(GET path PARENT_PATH folder)
    string(MAKE_C_IDENTIFIER ${folder} group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

# Lets `source` #include "numerics.inc", a hash of the sources in the folders that follow.
function(assay_embed_numerics target source)
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/ OUTPUT_VARIABLE folders)
  list(TRANSFORM folders APPEND "/*.cc" OUTPUT_VARIABLE sources)
  list(TRANSFORM folders APPEND "/*.h" OUTPUT_VARIABLE headers)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${sources} ${headers})
  set(output ${PROJECT_BINARY_DIR}/embedded/numerics.inc)
  add_custom_command(OUTPUT ${output} DEPENDS ${files} cmake/numerics.cmake VERBATIM
    COMMAND ${CMAKE_COMMAND} "-DFOLDERS=${folders}" -DOUTPUT=${output} -P ${PROJECT_SOURCE_DIR}/cmake/numerics.cmake)
  target_sources(${target} PRIVATE ${output})
  set_source_files_properties(${source} PROPERTIES INCLUDE_DIRECTORIES ${PROJECT_BINARY_DIR}/embedded)
endfunction()

# Lets a target #include the files in `folder` that match the patterns that follow, as a list of
# {path within the folder, text}.
function(assay_embed_files target include_name folder)
  set(folder ${PROJECT_SOURCE_DIR}/${folder})
  list(TRANSFORM ARGN PREPEND ${folder}/ OUTPUT_VARIABLE patterns)
  file(GLOB files CONFIGURE_DEPENDS ${patterns})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${files})
  foreach(file IN LISTS files)
    file(READ ${file} text)
    file(RELATIVE_PATH name ${folder} ${file})
    string(APPEND entries "{\"${name}\", R\"embedded(${text})embedded\"},\n")
  endforeach()
  file(CONFIGURE OUTPUT embedded/${include_name} CONTENT "@entries@" @ONLY)
  target_include_directories(${target} PRIVATE ${PROJECT_BINARY_DIR}/embedded)
endfunction()
