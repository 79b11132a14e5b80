cmake_minimum_required(VERSION 4.4)
project(tenfold VERSION 0.1.0 LANGUAGES C CXX DESCRIPTION "gRPC service that holds and reduces large tensors")

include(cmake/check_compiler.cmake)

include(CMakeDependentOption)
option(TENFOLD_BUILD_PROGRAMS "Build the server and the CLI beside the SDK" ${PROJECT_IS_TOP_LEVEL})
option(TENFOLD_KERNELS_ONLY "Build just the CPU kernels and their tests, which need no gRPC" OFF)
cmake_dependent_option(TENFOLD_BUILD_TESTS "Build the tests and the benchmark" ${PROJECT_IS_TOP_LEVEL} TENFOLD_BUILD_PROGRAMS OFF)

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

find_package(absl CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(Threads REQUIRED)

include(cmake/folder.cmake)
add_subdirectory(core)

if(TENFOLD_KERNELS_ONLY)
  enable_testing()
  add_subdirectory(kernels)
  add_subdirectory(tests)
  return()
endif()

find_package(gRPC CONFIG REQUIRED)  # It finds the Protocol Buffers that it was built with.
add_subdirectory(proto)
add_subdirectory(client/cpp)

if(TENFOLD_BUILD_PROGRAMS)
  find_package(Boost CONFIG REQUIRED)
  find_package(CLI11 CONFIG REQUIRED)
  find_package(prometheus-cpp CONFIG REQUIRED)
  find_package(spdlog CONFIG REQUIRED)
  include(cmake/cuda.cmake)
  add_subdirectory(kernels)
  add_subdirectory(server)
  add_subdirectory(client/cli)
  add_subdirectory(examples)
endif()

if(TENFOLD_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

if(PROJECT_IS_TOP_LEVEL)
  include(cmake/install.cmake)
endif()
