# A project of its own that uses the SDK: installed, or with -DTENFOLD_GIT=URL built from source.
cmake_minimum_required(VERSION 4.4)
project(variances CXX)

if(TENFOLD_GIT)
  include(FetchContent)
  FetchContent_Declare(tenfold GIT_REPOSITORY ${TENFOLD_GIT} GIT_TAG main)
  FetchContent_MakeAvailable(tenfold)
else()
  find_package(tenfold 0.1 REQUIRED)
endif()

add_executable(variances variances.cc)
target_link_libraries(variances PRIVATE tenfold::client)
