find_package(GTest CONFIG REQUIRED)
include(GoogleTest)

add_library(tenfold_test_support STATIC support/array.cc support/reference.cc)
target_include_directories(tenfold_test_support PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(tenfold_test_support PUBLIC tenfold_cpu)

# Tests build in half the time with less optimisation, and the code under test keeps its own.
add_library(tenfold_gtest INTERFACE)
target_compile_options(tenfold_gtest INTERFACE -O1)
target_link_libraries(tenfold_gtest INTERFACE tenfold_test_support GTest::gmock GTest::gtest_main)

# Makes the test program `name`_test from the .cc files that the patterns match.
function(tenfold_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "" "" "SOURCES;LIBRARIES")
  file(GLOB sources CONFIGURE_DEPENDS ${test_SOURCES})
  add_executable(${name}_test ${sources})
  target_link_libraries(${name}_test PRIVATE tenfold_gtest ${test_LIBRARIES})
  gtest_discover_tests(${name}_test TEST_PREFIX ${name}. NO_PRETTY_VALUES DISCOVERY_MODE PRE_TEST PROPERTIES TIMEOUT 900)
endfunction()

# The table-driven suite, which every device runs.
add_library(kernel_suite OBJECT kernels/harness.cc kernels/oracle.cc kernels/draw.cc
            kernels/ops_test.cc kernels/combinations_test.cc
            kernels/order_test.cc kernels/histogram_test.cc kernels/merge_test.cc kernels/hard_cases_test.cc)
target_link_libraries(kernel_suite PRIVATE tenfold_gtest)

tenfold_test(core SOURCES core/*.cc)
tenfold_test(kernels SOURCES kernels/cpu_targets.cc kernels/plan_test.cc kernels/runtime_test.cc LIBRARIES kernel_suite)
if(TENFOLD_KERNELS_ONLY)
  return()
endif()

add_executable(tenfold-bench bench/grid.cc bench/limit.cc bench/main.cc bench/wire.cc)
target_link_libraries(tenfold-bench PRIVATE tenfold_test_support tenfold::client tenfold_proto absl::flags_parse)
add_dependencies(tenfold-bench tenfold-server)

tenfold_test(store SOURCES store/*.cc LIBRARIES tenfold_engine)
tenfold_test(service SOURCES service/*.cc LIBRARIES tenfold_rpc tenfold::client)

# The CUDA back end's own source, compiled for the host against cuda/host/cuda_runtime.h.
find_package(Boost CONFIG REQUIRED COMPONENTS context)
tenfold_folder(cuda_on_host ${PROJECT_SOURCE_DIR}/kernels/cuda tenfold_ops tenfold_device Boost::context)
file(GLOB device_code CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/kernels/cuda/device_code/*.cu)
set_source_files_properties(${device_code} PROPERTIES LANGUAGE CXX COMPILE_OPTIONS "-O1;-Wno-unknown-pragmas;-fno-strict-aliasing")
target_sources(cuda_on_host PRIVATE ${device_code})
target_include_directories(cuda_on_host BEFORE PUBLIC cuda/host)
tenfold_test(cuda_host SOURCES cuda/*.cc cuda/host/*.cc LIBRARIES kernel_suite cuda_on_host tenfold_rpc tenfold::client)

if(TENFOLD_CUDA)
  tenfold_test(cuda_gpu SOURCES cuda/*.cc cuda/gpu/*.cc LIBRARIES kernel_suite tenfold_cuda tenfold_rpc tenfold::client)
endif()

# ./dev makes this environment.
foreach(name cli python dask)
  add_test(NAME ${name} COMMAND ${PROJECT_SOURCE_DIR}/build/venv/bin/python -m pytest ${CMAKE_CURRENT_SOURCE_DIR}/${name})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT TENFOLD_BIN=${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
endforeach()

# These link only in the preset "fuzz", which has libFuzzer.
foreach(name files requests)
  add_executable(fuzz_${name} EXCLUDE_FROM_ALL fuzz/${name}.cc)
  target_include_directories(fuzz_${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(fuzz_${name} PRIVATE tenfold_rpc)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
endforeach()
