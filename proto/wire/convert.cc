#include "tenfold/proto/wire/convert.h"

#include "absl/strings/str_replace.h"
#include "tenfold/core/status.h"

namespace tenfold::wire {
namespace {

Op ReadOp(const v1::Op& message) {
  Op op{.name = message.name(),
        .q = {message.q().begin(), message.q().end()},
        .q_axis = message.q_axis(),
        .interpolation = message.interpolation(),
        .edges = {message.edges().begin(), message.edges().end()},
        .range = {message.range().begin(), message.range().end()}};
  if (message.has_bins()) op.bins = message.bins();
  if (message.has_correction()) op.correction = message.correction();
  if (message.has_p()) op.p = message.p();
  if (message.has_k()) op.k = message.k();
  return op;
}

void WriteOp(const Op& op, v1::Op* message) {
  message->set_name(op.name);
  if (op.correction) message->set_correction(*op.correction);
  if (op.p) message->set_p(*op.p);
  if (op.k) message->set_k(*op.k);
  message->mutable_q()->Assign(op.q.begin(), op.q.end());
  message->set_q_axis(op.q_axis);
  message->set_interpolation(op.interpolation);
  message->mutable_edges()->Assign(op.edges.begin(), op.edges.end());
  if (op.bins) message->set_bins(*op.bins);
  message->mutable_range()->Assign(op.range.begin(), op.range.end());
}

}  // namespace

absl::StatusOr<TensorType> Read(const v1::TensorType& message) {
  TensorType type{.shape = Read(message.shape())};
  TENFOLD_ASSIGN_OR_RETURN(type.dtype, DTypeFromNumber(message.dtype()));
  TENFOLD_RETURN_IF_ERROR(CheckShape(type.shape));
  return type;
}

void Write(const TensorType& type, v1::TensorType* message) {
  message->set_dtype(static_cast<v1::DType>(type.dtype));
  Write(type.shape, message->mutable_shape());
}

absl::StatusOr<Reduction> Read(const v1::Reduction& message) {
  Reduction reduction{
      .dims = Read(message.dims()), .keepdim = message.keepdim(), .abs = message.abs()};
  for (const v1::Op& op : message.ops()) reduction.ops.push_back(ReadOp(op));
  if (message.dtype() != v1::DTYPE_UNSPECIFIED) {
    TENFOLD_ASSIGN_OR_RETURN(reduction.dtype, DTypeFromNumber(message.dtype()));
  }
  if (message.has_shared()) reduction.shared = ReadOp(message.shared());
  if (message.has_piece()) {
    reduction.piece = Piece{Read(message.piece().whole_shape()), Read(message.piece().start())};
  }
  return reduction;
}

void Write(const Reduction& reduction, v1::Reduction* message) {
  for (const Op& op : reduction.ops) WriteOp(op, message->add_ops());
  Write(reduction.dims, message->mutable_dims());
  message->set_keepdim(reduction.keepdim);
  if (reduction.dtype) message->set_dtype(static_cast<v1::DType>(*reduction.dtype));
  message->set_abs(reduction.abs);
  if (reduction.shared != Op()) WriteOp(reduction.shared, message->mutable_shared());
  if (reduction.piece) {
    Write(reduction.piece->whole_shape, message->mutable_piece()->mutable_whole_shape());
    Write(reduction.piece->start, message->mutable_piece()->mutable_start());
  }
}

// The two libraries number their codes alike.
std::string ToGrpcAddress(const std::string& address) {
  if (!address.starts_with("unix:")) return address;
  return absl::StrReplaceAll(address, {{"%", "%25"}, {"#", "%23"}, {"?", "%3F"}});
}

absl::Status FromGrpc(const grpc::Status& status) {
  return {static_cast<absl::StatusCode>(status.error_code()), status.error_message()};
}

grpc::Status ToGrpc(const absl::Status& status) {
  // A message that overflows the 8 KB of metadata would reach the client as another error.
  constexpr size_t kLongest = 2000;
  return {static_cast<grpc::StatusCode>(status.code()),
          std::string(status.message().substr(0, kLongest))};
}

}  // namespace tenfold::wire
