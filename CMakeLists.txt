cmake_minimum_required(VERSION 3.25)
project(tenfold VERSION 0.1.0 LANGUAGES C CXX)

option(TENFOLD_BUILD_TESTS "Build the tests and the benchmark" ${PROJECT_IS_TOP_LEVEL})

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

find_package(absl CONFIG REQUIRED)
find_package(CLI11 CONFIG REQUIRED)
find_package(Protobuf REQUIRED)
find_package(gRPC CONFIG REQUIRED)
find_package(hwy CONFIG REQUIRED)
find_package(prometheus-cpp CONFIG REQUIRED)
find_package(spdlog CONFIG REQUIRED)
find_package(Threads REQUIRED)

include(cmake/cuda.cmake)
include(cmake/folder.cmake)

add_subdirectory(core)
add_subdirectory(kernels)
add_subdirectory(proto)
add_subdirectory(server)
add_subdirectory(client)
add_subdirectory(examples)

if(TENFOLD_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
