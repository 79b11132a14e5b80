#pragma once

#include "absl/status/statusor.h"
#include "grpcpp/support/status.h"
#include "tenfold/core/reduction.h"
#include "tenfold/v1/tensor_service.pb.h"

// Core types to and from their messages, for the server and the SDK alike. What is read is checked.
namespace tenfold::wire {

inline constexpr char kReleaseHeader[] = "tenfold-release";
inline constexpr char kSessionHeader[] = "tenfold-session";
inline constexpr int64_t kChunkBytes = 1 << 20;

using Numbers = google::protobuf::RepeatedField<int64_t>;

inline Dims Read(const Numbers& numbers) { return {numbers.begin(), numbers.end()}; }
inline void Write(const Dims& dims, Numbers* numbers) { numbers->Assign(dims.begin(), dims.end()); }

absl::StatusOr<TensorType> Read(const v1::TensorType& message);
void Write(const TensorType& type, v1::TensorType* message);

absl::StatusOr<Reduction> Read(const v1::Reduction& message);
void Write(const Reduction& reduction, v1::Reduction* message);

// gRPC reads a unix: address as a URI, in which # and ? would end the path.
std::string ToGrpcAddress(const std::string& address);

absl::Status FromGrpc(const grpc::Status& status);
grpc::Status ToGrpc(const absl::Status& status);

}  // namespace tenfold::wire
