find_package(GTest CONFIG REQUIRED)
include(GoogleTest)

add_library(tenfold_test_support STATIC support/array.cc support/reference.cc)
target_include_directories(tenfold_test_support PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(tenfold_test_support PUBLIC tenfold_cpu)

add_executable(tenfold-bench bench/grid.cc bench/limit.cc bench/main.cc)
target_link_libraries(tenfold-bench PRIVATE tenfold_test_support tenfold::client absl::flags_parse)
add_dependencies(tenfold-bench tenfold-server)

# Makes the test program `name`_test from the .cc files in the folder `name`.
function(tenfold_test name)
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.cc)
  add_executable(${name}_test ${sources})
  # Tests build in half the time with less optimisation, and the code under test keeps its own.
  target_compile_options(${name}_test PRIVATE -O1)
  target_link_libraries(${name}_test PRIVATE tenfold_test_support GTest::gmock GTest::gtest_main ${ARGN})
  gtest_discover_tests(${name}_test NO_PRETTY_VALUES DISCOVERY_MODE PRE_TEST PROPERTIES TIMEOUT 600)
endfunction()

tenfold_test(core)
tenfold_test(kernels)
tenfold_test(service tenfold_rpc tenfold::client)

# ./dev makes this environment.
foreach(name cli python)
  add_test(NAME ${name} COMMAND ${PROJECT_SOURCE_DIR}/build/venv/bin/python -m pytest ${CMAKE_CURRENT_SOURCE_DIR}/${name})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT TENFOLD_BIN=${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
endforeach()

find_program(TENFOLD_NVCC nvcc PATHS /usr/local/cuda/bin)
if(TENFOLD_NVCC)
  add_test(NAME ops_compile_under_nvcc
           COMMAND ${TENFOLD_NVCC} -std=c++20 -arch=sm_90 -Werror all-warnings -diag-suppress 128
                   -I${PROJECT_BINARY_DIR}/include/tenfold_ops -I${PROJECT_BINARY_DIR}/include/tenfold_plan
                   -c ${CMAKE_CURRENT_SOURCE_DIR}/kernels/ops_on_cuda.cu -o ops_on_cuda.o)
endif()
