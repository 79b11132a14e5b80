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

tenfold_test(kernels)
