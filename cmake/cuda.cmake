# Turns the CUDA back end on wherever nvcc is found.
find_program(CMAKE_CUDA_COMPILER nvcc PATHS /usr/local/cuda/bin)
cmake_dependent_option(TENFOLD_CUDA "Build the CUDA back end" ON CMAKE_CUDA_COMPILER OFF)
if(NOT TENFOLD_CUDA)
  return()
endif()

# For this machine's GPUs, else for sm_90. Each also gets PTX, which newer GPUs can run.
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
  execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
                  OUTPUT_VARIABLE capabilities ERROR_QUIET)
  string(REGEX MATCHALL "[0-9]+\\.[0-9]\n" architectures "${capabilities}")
  list(TRANSFORM architectures REPLACE "[.\n]" "")
  list(REMOVE_DUPLICATES architectures)
  if(NOT architectures)
    set(architectures 90)
  endif()
  set(CMAKE_CUDA_ARCHITECTURES ${architectures} CACHE STRING "The GPUs to build for, such as 80;90")
endif()

enable_language(CUDA)
set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CUDA_STANDARD_REQUIRED ON)
set(CMAKE_CUDA_EXTENSIONS OFF)
set(CMAKE_CUDA_RUNTIME_LIBRARY None)  # CUDA::cudart_static brings it.
set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)  # Debian 12's CMake does not know it.
# Else Abseil brings -isystem /usr/include, which hides the C library from <cmath>.
list(APPEND CMAKE_CUDA_IMPLICIT_INCLUDE_DIRECTORIES ${CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES})
find_package(CUDAToolkit 12.1 REQUIRED)
