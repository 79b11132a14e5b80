find_package(GTest CONFIG REQUIRED)
include(GoogleTest)

# Makes the test program `name`_test from the .cc files in the folder `name`.
function(tenfold_test name)
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.cc)
  add_executable(${name}_test ${sources})
  target_include_directories(${name}_test PRIVATE ${PROJECT_SOURCE_DIR})
  # Tests build in half the time with less optimisation, and the code under test keeps its own.
  target_compile_options(${name}_test PRIVATE -O1)
  target_link_libraries(${name}_test PRIVATE GTest::gmock GTest::gtest_main ${ARGN})
  gtest_discover_tests(${name}_test NO_PRETTY_VALUES DISCOVERY_MODE PRE_TEST PROPERTIES TIMEOUT 600)
endfunction()

tenfold_test(kernels tenfold_cpu)
