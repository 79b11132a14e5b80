tenfold_folder(tenfold_store store tenfold_runtime absl::flat_hash_map)
tenfold_folder(tenfold_engine engine tenfold_store tenfold_cpu)
tenfold_folder(tenfold_metrics metrics tenfold_store prometheus-cpp::pull)
tenfold_folder(tenfold_rpc rpc tenfold_engine tenfold_metrics tenfold_wire gRPC::grpc++_reflection)
target_compile_definitions(tenfold_rpc PUBLIC TENFOLD_VERSION="${PROJECT_VERSION}")

add_executable(tenfold-server main.cc)
target_link_libraries(tenfold-server PRIVATE tenfold_rpc absl::synchronization CLI11::CLI11 spdlog::spdlog)
