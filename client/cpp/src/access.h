#pragma once

#include <memory>
#include <vector>

#include "connection.h"
#include "tenfold/batch.h"
#include "tenfold/tensor.h"

namespace tenfold::internal {

// Builds the SDK's objects from replies. Each takes over the handles in its reply.
struct Access {
  using Shared = std::shared_ptr<Connection>;

  static absl::StatusOr<Tensor> Adopt(const Shared& connection,
                                      const absl::StatusOr<v1::TensorInfo>& info);
  // Only the results that have a handle.
  static absl::StatusOr<std::vector<Tensor>> Adopt(const Shared& connection,
                                                   const absl::StatusOr<v1::Results>& reply);
  static absl::StatusOr<Tensor> AdoptFirst(const Shared& connection,
                                           const absl::StatusOr<v1::Results>& reply);
  static absl::StatusOr<Forward> AdoptForward(const Shared& connection,
                                              const absl::StatusOr<v1::Results>& reply);

  // The results of a reply to `fetch`, given what Adopt made of it.
  static absl::StatusOr<std::vector<HostTensor>> Collect(v1::Results& reply,
                                                         const std::vector<Tensor>& large,
                                                         const CallOptions& options);

  static const v1::BatchRequest& RequestOf(const Batch& batch) { return *batch.request_; }
};

// These fill the parts of requests that batch steps and single calls have in common.
inline void Describe(const Layout& layout, v1::ViewRequest* request) {
  wire::Write(layout.shape, request->mutable_shape());
  wire::Write(layout.strides, request->mutable_strides());
  request->set_offset(layout.offset);
}

template <class Value, class HandleOf, class Request>
void Describe(const Value& input, const Reduction& reduction, const OperandsOf<Value>& operands,
              HandleOf handle_of, Request* request) {
  v1::Inputs* inputs = request->mutable_inputs();
  inputs->set_input(handle_of(input));
  if (operands.where) inputs->set_where(handle_of(*operands.where));
  if (operands.weights) inputs->set_weights(handle_of(*operands.weights));
  if (operands.minus) inputs->set_minus(handle_of(*operands.minus));
  wire::Write(reduction, request->mutable_reduction());
}

}  // namespace tenfold::internal
