set(generated ${CMAKE_CURRENT_BINARY_DIR}/tenfold/v1/tensor_service)
add_custom_command(
  OUTPUT ${generated}.pb.cc ${generated}.pb.h ${generated}.grpc.pb.cc ${generated}.grpc.pb.h
  COMMAND protobuf::protoc --proto_path=${CMAKE_CURRENT_SOURCE_DIR}
          --cpp_out=${CMAKE_CURRENT_BINARY_DIR} --grpc_out=${CMAKE_CURRENT_BINARY_DIR}
          --plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin> tenfold/v1/tensor_service.proto
  DEPENDS tenfold/v1/tensor_service.proto)

add_library(tenfold_proto STATIC ${generated}.pb.cc ${generated}.grpc.pb.cc)
target_include_directories(tenfold_proto SYSTEM PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_BINARY_DIR}>)
target_link_libraries(tenfold_proto PUBLIC tenfold_core gRPC::grpc++ protobuf::libprotobuf)

tenfold_folder(tenfold_wire wire tenfold_core tenfold_proto)
