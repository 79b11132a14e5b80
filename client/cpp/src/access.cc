#include "access.h"

#include "tenfold/core/status.h"

namespace tenfold::internal {

absl::StatusOr<Tensor> Access::Adopt(const Shared& connection,
                                     const absl::StatusOr<v1::TensorInfo>& info) {
  if (!info.ok()) return info.status();
  auto handle = std::make_shared<const Handle>(connection, info->handle());
  TENFOLD_ASSIGN_OR_RETURN(TensorType type, wire::Read(info->type()));
  return Tensor(std::move(handle), type.dtype,
                {std::move(type.shape), wire::Read(info->strides()), info->offset()},
                info->device());
}

absl::StatusOr<std::vector<Tensor>> Access::Adopt(const Shared& connection,
                                                  const absl::StatusOr<v1::Results>& reply) {
  if (!reply.ok()) return reply.status();
  std::vector<Tensor> tensors;
  for (const v1::Result& result : reply->results()) {
    if (result.tensor().handle().empty()) continue;
    TENFOLD_ASSIGN_OR_RETURN(Tensor tensor, Adopt(connection, result.tensor()));
    tensor.result_name_ = result.name();
    tensors.push_back(std::move(tensor));
  }
  return tensors;
}

absl::StatusOr<Tensor> Access::AdoptFirst(const Shared& connection,
                                          const absl::StatusOr<v1::Results>& reply) {
  TENFOLD_ASSIGN_OR_RETURN(const std::vector<Tensor> tensors, Adopt(connection, reply));
  if (tensors.empty()) return absl::InternalError("the server sent no result");
  return tensors[0];
}

absl::StatusOr<Forward> Access::AdoptForward(const Shared& connection,
                                             const absl::StatusOr<v1::Results>& reply) {
  TENFOLD_ASSIGN_OR_RETURN(std::vector<Tensor> results, Adopt(connection, reply));
  return Forward(std::make_shared<const Handle>(connection, reply->kept()), std::move(results));
}

absl::StatusOr<std::vector<HostTensor>> Access::Collect(v1::Results& reply,
                                                        const std::vector<Tensor>& large,
                                                        const CallOptions& options) {
  std::vector<HostTensor> fetched;
  auto next_large = large.begin();
  for (v1::Result& result : *reply.mutable_results()) {
    HostTensor& host = fetched.emplace_back();
    if (result.tensor().handle().empty()) {
      TENFOLD_ASSIGN_OR_RETURN(host.type, wire::Read(result.tensor().type()));
      host.bytes = std::move(*result.mutable_data());
    } else {
      TENFOLD_ASSIGN_OR_RETURN(host, (next_large++)->Download(options));
    }
  }
  return fetched;
}

}  // namespace tenfold::internal
