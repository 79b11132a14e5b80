tenfold_folder(tenfold_runtime runtime tenfold_core absl::function_ref Threads::Threads)
tenfold_folder(tenfold_plan plan tenfold_core)
tenfold_folder(tenfold_ops ops tenfold_plan)
tenfold_folder(tenfold_cpu cpu tenfold_ops tenfold_runtime hwy::hwy)

# Kernels never read floating-point flags or errno; saying so lets conversion loops vectorise.
target_compile_options(tenfold_cpu PRIVATE -fno-trapping-math -fno-math-errno)
# GCC otherwise leaves states, which are many vectors large, in memory; and it pairs the drivers'
# scalar loads into vector loads, which stall on the stores just before them.
target_compile_options(tenfold_cpu PRIVATE $<$<CXX_COMPILER_ID:GNU>:--param=sra-max-scalarization-size-Ospeed=2048 -fno-tree-slp-vectorize>)
set_source_files_properties(cpu/simd/movers.cc PROPERTIES COMPILE_OPTIONS -O3)
