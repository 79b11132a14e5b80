#include "tenfold/client.h"

#include <algorithm>

#include "access.h"
#include "tenfold/core/status.h"

namespace tenfold {
namespace {

using internal::Access;
using internal::Stub;

void Describe(const TensorType& type, const UploadOptions& upload, v1::NewTensor* spec) {
  wire::Write(type, spec->mutable_type());
  spec->set_name(upload.name);
  spec->set_device(upload.device);
  spec->set_replace(upload.replace);
  spec->set_column_major(upload.column_major);
}

v1::MergeRequest MergeRequestFor(const std::vector<Tensor>& states, bool finish) {
  v1::MergeRequest request;
  for (const Tensor& state : states) request.add_states(state.handle());
  request.set_finish(finish);
  return request;
}

bool Fetches(const v1::Step& step) { return step.reduce().fetch() || step.merge().fetch(); }

}  // namespace

Client::Client(const std::string& address, const ClientOptions& options)
    : connection_(std::make_shared<internal::Connection>(address, options)) {}

absl::StatusOr<Tensor> Client::Upload(const HostTensor& tensor, const UploadOptions& upload,
                                      const CallOptions& options) const {
  TENFOLD_RETURN_IF_ERROR(CheckShape(tensor.type.shape));
  if (std::ssize(tensor.bytes) != tensor.type.bytes()) {
    return Invalid(ToString(tensor.type), " takes ", tensor.type.bytes(), " bytes, not ",
                   tensor.bytes.size());
  }
  const auto read = [&](int64_t offset, std::span<char> chunk) {
    tensor.bytes.copy(chunk.data(), chunk.size(), offset);
    return absl::OkStatus();
  };
  return UploadFrom(tensor.type, read, upload, options);
}

absl::StatusOr<Tensor> Client::UploadFrom(const TensorType& type, const Reader& read,
                                          const UploadOptions& upload,
                                          const CallOptions& options) const {
  TENFOLD_RETURN_IF_ERROR(CheckShape(type.shape));
  TENFOLD_RETURN_IF_ERROR(CheckUtf8(upload.name));
  v1::TensorInfo info;
  const auto send = [&](Stub& stub, grpc::ClientContext& context) {
    const auto writer = stub.Upload(&context, &info);
    v1::UploadRequest message;
    Describe(type, upload, message.mutable_tensor());
    std::string& chunk = *message.mutable_data();
    absl::Status status;
    int64_t sent = 0;
    do {
      chunk.resize(std::min(wire::kChunkBytes, type.bytes() - sent));
      status = read(sent, chunk);
      if (!status.ok() || !writer->Write(message)) break;
      message.clear_tensor();
      sent += std::ssize(chunk);
      if (options.progress) options.progress(sent, type.bytes());
    } while (sent < type.bytes());
    if (!status.ok()) context.TryCancel();
    writer->WritesDone();
    status.Update(wire::FromGrpc(writer->Finish()));
    return status;
  };
  TENFOLD_RETURN_IF_ERROR(connection_->Call(options, upload.name.empty(), send));
  return Access::Adopt(connection_, info);
}

absl::StatusOr<Tensor> Client::UploadStored(const StoredTensor& stored, UploadOptions upload,
                                            const CallOptions& options) const {
  TENFOLD_RETURN_IF_ERROR(stored.CheckDType());
  upload.column_major = stored.column_major;
  const auto read = [&](int64_t offset, std::span<char> chunk) {
    absl::Status status = stored.Read(offset, chunk);
    status.Update(stored.file->CheckUnchanged());
    return Within(Quote(stored.file->path()), status);
  };
  return UploadFrom(stored.type, read, upload, options);
}

absl::StatusOr<Loaded> Client::Load(const std::string& path, const LoadOptions& load,
                                    const CallOptions& options) const {
  v1::LoadRequest request;
  TENFOLD_RETURN_IF_ERROR(CheckUtf8(path));
  TENFOLD_RETURN_IF_ERROR(CheckUtf8(load.prefix.value_or("")));
  for (const std::string& pattern : load.include) {
    TENFOLD_RETURN_IF_ERROR(CheckUtf8(pattern));
    request.add_include(pattern);
  }
  request.set_path(path);
  request.set_device(load.device);
  if (load.prefix) request.set_prefix(*load.prefix);
  request.set_replace(load.replace);
  if (load.opaque) request.set_opaque(static_cast<v1::DType>(*load.opaque));
  TENFOLD_ASSIGN_OR_RETURN(const v1::LoadResponse reply,
                           connection_->Unary(&Stub::Load, request, options, !load.prefix));
  Loaded loaded{.metadata = {reply.metadata().begin(), reply.metadata().end()}};
  for (const v1::LoadResponse::Entry& entry : reply.entries()) {
    TENFOLD_ASSIGN_OR_RETURN(Tensor tensor, Access::Adopt(connection_, entry.tensor()));
    loaded.tensors.emplace(entry.name(), std::move(tensor));
  }
  return loaded;
}

absl::StatusOr<Tensor> Client::Zeros(const TensorType& type, const CallOptions& options) const {
  return ZerosOn("", type, options);
}

absl::StatusOr<Tensor> Client::ZerosOn(const std::string& device, const TensorType& type,
                                       const CallOptions& options) const {
  v1::CreateRequest request;
  Describe(type, {.device = device}, request.mutable_tensor());
  return Access::Adopt(connection_, connection_->Unary(&Stub::Create, request, options));
}

absl::StatusOr<Tensor> Client::Get(const std::string& name, const CallOptions& options) const {
  TENFOLD_RETURN_IF_ERROR(CheckUtf8(name));
  v1::GetRequest request;
  request.set_name(name);
  return Access::Adopt(connection_, connection_->Unary(&Stub::Get, request, options));
}

absl::StatusOr<std::map<std::string, TensorType>> Client::List(const CallOptions& options) const {
  TENFOLD_ASSIGN_OR_RETURN(const v1::ListResponse reply,
                           connection_->Unary(&Stub::List, v1::ListRequest(), options));
  std::map<std::string, TensorType> tensors;
  for (const v1::ListResponse::Entry& entry : reply.entries()) {
    TENFOLD_ASSIGN_OR_RETURN(tensors[entry.name()], wire::Read(entry.tensor().type()));
  }
  return tensors;
}

absl::Status Client::Remove(const std::string& name, const CallOptions& options) const {
  TENFOLD_RETURN_IF_ERROR(CheckUtf8(name));
  v1::RemoveRequest request;
  request.set_name(name);
  return connection_->Unary(&Stub::Remove, request, options, /*repeatable=*/false).status();
}

absl::StatusOr<std::vector<std::pair<std::string, TensorType>>> Client::Infer(
    const TensorType& input, const Reduction& reduction, const OperandsOf<TensorType>& operands,
    const CallOptions& options) const {
  v1::InferReduceRequest request;
  wire::Write(input, request.mutable_input());
  wire::Write(reduction, request.mutable_reduction());
  if (operands.where) wire::Write(*operands.where, request.mutable_where());
  if (operands.weights) wire::Write(*operands.weights, request.mutable_weights());
  if (operands.minus) wire::Write(*operands.minus, request.mutable_minus());
  TENFOLD_ASSIGN_OR_RETURN(const v1::Results reply,
                           connection_->Unary(&Stub::InferReduce, request, options));
  std::vector<std::pair<std::string, TensorType>> results;
  for (const v1::Result& result : reply.results()) {
    TENFOLD_ASSIGN_OR_RETURN(TensorType type, wire::Read(result.tensor().type()));
    results.emplace_back(result.name(), std::move(type));
  }
  return results;
}

absl::StatusOr<Tensor> Client::Merge(const std::vector<Tensor>& states,
                                     const CallOptions& options) const {
  return Access::AdoptFirst(
      connection_, connection_->Unary(&Stub::Merge, MergeRequestFor(states, false), options));
}

absl::StatusOr<std::vector<Tensor>> Client::Finish(const std::vector<Tensor>& states,
                                                   const CallOptions& options) const {
  return Access::Adopt(connection_,
                       connection_->Unary(&Stub::Merge, MergeRequestFor(states, true), options));
}

absl::StatusOr<std::vector<Batch::Outcome>> Client::Run(const Batch& batch,
                                                        const CallOptions& options) const {
  const v1::BatchRequest& request = Access::RequestOf(batch);
  const bool writes =
      std::any_of(request.steps().begin(), request.steps().end(),
                  [](const v1::Step& step) { return !step.reduce().out().empty(); });
  TENFOLD_ASSIGN_OR_RETURN(v1::BatchResponse reply,
                           connection_->Unary(&Stub::Batch, request, options, !writes));
  // Every handle gets its owner before a download can fail.
  std::vector<Batch::Outcome> outcomes(reply.steps_size());
  for (int i = 0; i < reply.steps_size(); ++i) {
    TENFOLD_ASSIGN_OR_RETURN(outcomes[i].tensors, Access::Adopt(connection_, reply.steps(i)));
  }
  for (int i = 0; i < reply.steps_size(); ++i) {
    if (!Fetches(request.steps(i))) continue;
    TENFOLD_ASSIGN_OR_RETURN(outcomes[i].fetched, Access::Collect(*reply.mutable_steps(i),
                                                                  outcomes[i].tensors, options));
    outcomes[i].tensors.clear();
  }
  return outcomes;
}

absl::StatusOr<ServerInfo> Client::Info(const CallOptions& options) const {
  TENFOLD_ASSIGN_OR_RETURN(
      const v1::ServerInfo info,
      connection_->Unary(&Stub::GetServerInfo, v1::GetServerInfoRequest(), options));
  std::vector<GpuInfo> gpus;
  for (const v1::GpuInfo& gpu : info.gpus()) {
    gpus.push_back({gpu.name(), gpu.model(), gpu.memory_used(), gpu.memory_limit(), gpu.failure()});
  }
  return ServerInfo{info.version(),     {info.devices().begin(), info.devices().end()},
                    info.simd(),        info.threads(),
                    info.memory_used(), info.memory_limit(),
                    info.handles(),     std::move(gpus)};
}

absl::Status Client::CheckHealth(const CallOptions& options) const {
  return connection_->CheckHealth(options);
}

}  // namespace tenfold
