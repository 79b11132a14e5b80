# Turns the CUDA back end on wherever there is an nvcc, and a host compiler that it accepts.

function(nvcc_accepts verdict compiler)
  execute_process(COMMAND ${CMAKE_CUDA_COMPILER} -ccbin ${compiler} -std=c++20 -x cu -E /dev/null
                  RESULT_VARIABLE failed OUTPUT_QUIET ERROR_QUIET)
  if(failed)
    set(${verdict} FALSE PARENT_SCOPE)
  endif()
endfunction()

if(DEFINED TENFOLD_CUDA AND NOT TENFOLD_CUDA)
  return()
endif()

find_program(CMAKE_CUDA_COMPILER nvcc PATHS /usr/local/cuda/bin)
if(CMAKE_CUDA_COMPILER)
  # nvcc refuses a GCC that is newer than itself. Only the .cu files see the older one.
  find_program(CMAKE_CUDA_HOST_COMPILER VALIDATOR nvcc_accepts
               NAMES $ENV{CUDAHOSTCXX} ${CMAKE_CXX_COMPILER} g++-15 g++-14 g++-13 g++-12)
endif()

if(NOT CMAKE_CUDA_COMPILER OR NOT CMAKE_CUDA_HOST_COMPILER)
  set(cause "there is no nvcc")
  if(CMAKE_CUDA_COMPILER)
    set(cause "nvcc accepts no compiler here; install one of g++-12 to g++-15, or name one in CUDAHOSTCXX")
  endif()
  if(TENFOLD_CUDA)
    message(FATAL_ERROR "Cannot build with CUDA: ${cause}.")
  endif()
  message(NOTICE "Building without CUDA: ${cause}.")
  return()
endif()
option(TENFOLD_CUDA "Build the CUDA back end" ON)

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

unset(ENV{CUDAHOSTCXX})  # CMake would take it even if nvcc has refused it.
enable_language(CUDA)
set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CUDA_STANDARD_REQUIRED ON)
set(CMAKE_CUDA_EXTENSIONS OFF)
set(CMAKE_CUDA_RUNTIME_LIBRARY None)  # CUDA::cudart_static brings it.
# Else the linker would find the host compiler's older libstdc++ first.
set(CMAKE_CUDA_IMPLICIT_LINK_DIRECTORIES "")
find_package(CUDAToolkit 12.1 REQUIRED)
