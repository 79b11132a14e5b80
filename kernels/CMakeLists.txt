find_package(hwy CONFIG REQUIRED)

tenfold_folder(tenfold_runtime runtime tenfold_core absl::function_ref Threads::Threads)
tenfold_folder(tenfold_plan plan tenfold_core)
tenfold_folder(tenfold_ops ops tenfold_plan)
tenfold_folder(tenfold_device device tenfold_plan tenfold_runtime)
tenfold_folder(tenfold_cpu cpu tenfold_ops tenfold_device hwy::hwy hwy::hwy_contrib)

# Kernels never read floating-point flags or errno; saying so lets conversion loops vectorise.
target_compile_options(tenfold_cpu PRIVATE -fno-trapping-math -fno-math-errno)
# Each of these flags has its gain on AVX2 with GCC 16 beside it.
# Interleaves the two chains of a loop, whose latency the CPU's own window cannot hide: logsumexp 7%.
set_source_files_properties(cpu/simd/float32_kernels.cc cpu/simd/float64_kernels.cc PROPERTIES COMPILE_OPTIONS "$<$<CXX_COMPILER_ID:GNU>:-fschedule-insns;-fsched-pressure>")
# Keeps float64's states, which are many vectors large, out of memory: var 10%.
set_property(SOURCE cpu/simd/float64_kernels.cc APPEND PROPERTY COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:--param=sra-max-scalarization-size-Ospeed=2048>)
# Median 10%, sums of uint8 4%.
set_source_files_properties(cpu/simd/movers.cc cpu/simd/key_kernels.cc PROPERTIES COMPILE_OPTIONS -O3)
# Without it, GCC copies the table of Highway 1.0's Compress to the stack for every vector: median 45%.
set_property(SOURCE cpu/simd/key_kernels.cc APPEND PROPERTY COMPILE_OPTIONS -fmerge-all-constants)

if(TENFOLD_CUDA)
  tenfold_folder(tenfold_cuda cuda tenfold_ops tenfold_device CUDA::cudart_static)
  file(GLOB device_code CONFIGURE_DEPENDS cuda/sort.cu cuda/device_code/*.cu)
  target_sources(tenfold_cuda PRIVATE ${device_code})
  # Without fmad, every product and sum is rounded as written, as on the CPU. A spill in a float32
  # kernel would cost it its speed, and so fails the build.
  target_compile_options(tenfold_cuda PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr --fmad=false -Werror=cross-execution-space-call -diag-suppress=128>)
  set_source_files_properties(cuda/device_code/float32_forward.cu cuda/device_code/float32_backward.cu
                              PROPERTIES COMPILE_OPTIONS -Xptxas=--warn-on-spills,--warning-as-error)
endif()
