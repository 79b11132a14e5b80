// The part of Call that loads files.

#include "tenfold/server/engine/load.h"

#include "tenfold/core/checkpoint.h"
#include "tenfold/core/status.h"
#include "tenfold/server/rpc/call.h"

namespace tenfold::server {

absl::Status Call::Run(const v1::LoadRequest& request, v1::LoadResponse* reply) {
  if (!resources_.data_root) {
    return absl::FailedPreconditionError(
        "this server loads no files: it was started without --data-root");
  }
  if (request.path().empty()) return Invalid("a path is missing");
  if (request.include_size() > kMaxPatterns) {
    return Invalid("include takes at most ", kMaxPatterns, " patterns, not ",
                   request.include_size());
  }
  OpenOptions options{.resolve = std::bind_front(&DataRoot::Resolve, *resources_.data_root)};
  if (request.opaque() != v1::DTYPE_UNSPECIFIED) {
    TENFOLD_ASSIGN_OR_RETURN(options.opaque, DTypeFromNumber(request.opaque()));
  }
  TENFOLD_ASSIGN_OR_RETURN(Device* const device, devices_.Find(request.device()));
  TENFOLD_ASSIGN_OR_RETURN(const Gate::Pass pass, Enter(resources_.transfers));
  TENFOLD_ASSIGN_OR_RETURN(Checkpoint checkpoint, OpenCheckpoint(request.path(), options));
  TENFOLD_RETURN_IF_ERROR(
      KeepMatching({request.include().begin(), request.include().end()}, checkpoint));
  for (const StoredTensor& stored : checkpoint.tensors) {
    if (!request.has_prefix()) break;
    TENFOLD_RETURN_IF_ERROR(store_.CheckName(request.prefix() + stored.name, request.replace()));
  }

  TENFOLD_ASSIGN_OR_RETURN(const auto tensors, Load(context_, checkpoint.tensors, *device));
  std::map<std::string, Tensor> named;
  for (const auto& [name, tensor] : tensors) {
    v1::LoadResponse::Entry* entry = reply->add_entries();
    entry->set_name(name);
    TENFOLD_RETURN_IF_ERROR(Reply(tensor, entry->mutable_tensor()));
    if (request.has_prefix()) named[request.prefix() + name] = tensor;
    record_.bytes_loaded += tensor.storage->bytes;
  }
  reply->mutable_metadata()->insert(checkpoint.metadata.begin(), checkpoint.metadata.end());
  return store_.Name(context_, named, request.replace());
}

}  // namespace tenfold::server
