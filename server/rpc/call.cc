#include "tenfold/server/rpc/call.h"

#include "tenfold/core/status.h"
#include "tenfold/kernels/plan/op_table.h"
#include "tenfold/proto/wire/convert.h"
#include "tenfold/server/engine/transfer.h"
#include "tenfold/server/rpc/view.h"

namespace tenfold::server {
namespace {

void Describe(const Tensor& tensor, v1::TensorInfo* info) {
  wire::Write(tensor.type(), info->mutable_type());
  wire::Write(tensor.layout.strides, info->mutable_strides());
  info->set_offset(tensor.layout.offset);
  if (tensor.storage) info->set_device(tensor.device().name());
}

v1::Result* Describe(const NamedResult& result, v1::Results* reply) {
  v1::Result* described = reply->add_results();
  described->set_name(result.name);
  Describe(result.tensor, described->mutable_tensor());
  return described;
}

void Describe(Device& gpu, v1::GpuInfo* info) {
  const Memory::Usage usage = gpu.memory().usage();
  info->set_name(gpu.name());
  info->set_model(gpu.model());
  info->set_memory_used(usage.used);
  info->set_memory_limit(usage.limit);
  info->set_failure(std::string(gpu.health().message()));
}

// The op table's own string, and never the request's.
const char* OpLabel(const Reduction& reduction) {
  if (reduction.ops.size() > 1) return "several";
  const OpInfo* op = reduction.ops.empty() ? nullptr : FindOp(reduction.ops[0].name);
  return op != nullptr ? op->name : "";
}

absl::StatusOr<Tensor> WithoutStorage(const v1::TensorType& message) {
  TENFOLD_ASSIGN_OR_RETURN(const TensorType type, wire::Read(message));
  return Tensor{nullptr, type.dtype, Layout::RowMajor(type.shape)};
}

}  // namespace

Call::Call(Resources& resources, Tenant& tenant, std::string session, uint64_t number,
           CallRecord& record, std::function<bool()> cancelled)
    : resources_(resources),
      tenant_(tenant),
      record_(record),
      store_(tenant.store),
      devices_(resources.devices),
      context_{resources.allocator, resources.pool, std::move(cancelled), &tenant.account},
      visit_(tenant.store, std::move(session), number) {}

Call::~Call() {
  for (const std::string& handle : made_) Release(handle).IgnoreError();
}

absl::StatusOr<Gate::Pass> Call::Enter(Gate& gate) {
  absl::StatusOr<Gate::Pass> pass = gate.Enter(context_);
  record_.found_queue_full = absl::IsResourceExhausted(pass.status());
  return pass;
}

absl::StatusOr<Gate::Pass> Call::Admit(int64_t elements) {
  return elements < kLargeElements ? Gate::Pass() : Enter(resources_.large_calls);
}

template <class Work>
auto Call::Compute(const char* pass, const Reduction& reduction, const Tensor& input,
                   int64_t elements, Work work) -> decltype(work()) {
  using Seconds = std::chrono::duration<double>;
  const WorkLabels labels{OpLabel(reduction), &input.device()};
  if (batch_ == nullptr) record_.work = labels;
  const auto arrived = Store::Clock::now();
  TENFOLD_ASSIGN_OR_RETURN(const Gate::Pass admitted, Admit(elements));
  const auto began = Store::Clock::now();
  auto outcome = work();
  if (outcome.ok()) {
    resources_.metrics.Record({pass, &tenant_, labels, elements * SizeOf(input.dtype),
                               Seconds(began - arrived).count(),
                               Seconds(Store::Clock::now() - began).count()});
  }
  return outcome;
}

absl::StatusOr<Tensor> Call::Find(const std::string& handle) const {
  TENFOLD_ASSIGN_OR_RETURN(const std::string resolved, Resolve(handle));
  return store_.FindTensor(resolved);
}

absl::StatusOr<std::optional<Tensor>> Call::FindIfGiven(const char* role,
                                                        const std::string& handle) const {
  if (handle.empty()) return std::nullopt;
  absl::StatusOr<Tensor> tensor = Find(handle);
  if (!tensor.ok()) return Within(role, tensor.status());
  return *std::move(tensor);
}

absl::StatusOr<Arguments> Call::Find(const v1::Inputs& inputs) const {
  Arguments arguments;
  TENFOLD_ASSIGN_OR_RETURN(arguments.input, Find(inputs.input()));
  TENFOLD_ASSIGN_OR_RETURN(arguments.where, FindIfGiven("where", inputs.where()));
  TENFOLD_ASSIGN_OR_RETURN(arguments.weights, FindIfGiven("weights", inputs.weights()));
  TENFOLD_ASSIGN_OR_RETURN(arguments.minus, FindIfGiven("minus", inputs.minus()));
  return arguments;
}

absl::StatusOr<std::string> Call::Keep(Store::Object object) {
  TENFOLD_ASSIGN_OR_RETURN(std::string handle, store_.Add(context_, visit_, std::move(object)));
  return made_.emplace_back(std::move(handle));
}

absl::Status Call::Reply(const Tensor& tensor, v1::TensorInfo* info) {
  Describe(tensor, info);
  TENFOLD_ASSIGN_OR_RETURN(*info->mutable_handle(), Keep(tensor));
  return absl::OkStatus();
}

absl::Status Call::Reply(const ResultList& results, bool fetch, v1::Results* reply) {
  for (const NamedResult& result : results) {
    v1::Result* described = Describe(result, reply);
    const int64_t bytes = result.tensor.storage->bytes;
    if (fetch && bytes <= inline_bytes_left_) {
      inline_bytes_left_ -= bytes;
      record_.bytes_sent += bytes;
      CountMessages(2 * bytes);  // Also once serialised.
      TENFOLD_RETURN_IF_ERROR(
          ChunkReader(context_, result.tensor).Next(bytes, *described->mutable_data()));
    } else {
      TENFOLD_ASSIGN_OR_RETURN(*described->mutable_tensor()->mutable_handle(), Keep(result.tensor));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Tensor> Call::Begin(const v1::NewTensor& spec) {
  TENFOLD_ASSIGN_OR_RETURN(const TensorType type, wire::Read(spec.type()));
  TENFOLD_ASSIGN_OR_RETURN(Device* const device, devices_.Find(spec.device()));
  if (!spec.name().empty()) TENFOLD_RETURN_IF_ERROR(store_.CheckName(spec.name(), spec.replace()));
  TENFOLD_ASSIGN_OR_RETURN(Tensor tensor, AllocateTensor(context_, *device, type));
  if (spec.column_major()) tensor.layout = Layout::ColumnMajor(type.shape);
  return tensor;
}

absl::Status Call::Publish(const v1::NewTensor& spec, const Tensor& tensor, v1::TensorInfo* reply) {
  // The name comes last, since a replaced one cannot be given back.
  TENFOLD_RETURN_IF_ERROR(Reply(tensor, reply));
  return spec.name().empty() ? absl::OkStatus()
                             : store_.Name(context_, {{spec.name(), tensor}}, spec.replace());
}

absl::Status Call::Run(const v1::CreateRequest& request, v1::TensorInfo* reply) {
  TENFOLD_ASSIGN_OR_RETURN(const Tensor tensor, Begin(request.tensor()));
  const std::string& data = request.data();
  record_.bytes_received += std::ssize(data);
  if (!request.has_data()) {
    TENFOLD_ASSIGN_OR_RETURN(const Gate::Pass pass, Admit(tensor.layout.count()));
    TENFOLD_RETURN_IF_ERROR(tensor.device().Zero(tensor.first(), tensor.storage->bytes));
  } else if (std::ssize(data) == tensor.storage->bytes) {
    TENFOLD_RETURN_IF_ERROR(tensor.device().CopyIn(data.data(), std::ssize(data), tensor.first()));
  } else {
    return Invalid(ToString(tensor.type()), " takes ", tensor.storage->bytes, " bytes, not ",
                   data.size());
  }
  return Publish(request.tensor(), tensor, reply);
}

absl::Status Call::Run(const v1::ViewRequest& request, v1::TensorInfo* reply) {
  TENFOLD_ASSIGN_OR_RETURN(const Tensor base, Find(request.handle()));
  TENFOLD_ASSIGN_OR_RETURN(Layout layout, LayoutOf(request, base.layout));
  TENFOLD_ASSIGN_OR_RETURN(const Tensor view, ViewOf(base, std::move(layout)));
  return Reply(view, reply);
}

absl::Status Call::Run(const v1::CopyRequest& request, v1::TensorInfo* reply) {
  TENFOLD_ASSIGN_OR_RETURN(const Tensor tensor, Find(request.handle()));
  TENFOLD_ASSIGN_OR_RETURN(Device* const device, devices_.Find(request.device()));
  TENFOLD_ASSIGN_OR_RETURN(const Gate::Pass pass, Admit(tensor.layout.count()));
  TENFOLD_ASSIGN_OR_RETURN(const Tensor copy, Copy(context_, tensor, *device));
  return Reply(copy, reply);
}

absl::Status Call::Run(const v1::GetRequest& request, v1::TensorInfo* reply) {
  TENFOLD_ASSIGN_OR_RETURN(const Tensor tensor, store_.Get(request.name()));
  return Reply(tensor, reply);
}

absl::Status Call::Run(const v1::ListRequest& /*request*/, v1::ListResponse* reply) {
  for (const auto& [name, tensor] : store_.List()) {
    v1::ListResponse::Entry* entry = reply->add_entries();
    entry->set_name(name);
    Describe(tensor, entry->mutable_tensor());
  }
  return absl::OkStatus();
}

absl::Status Call::Run(const v1::ReleaseRequest& request, v1::ReleaseResponse* reply) {
  reply->set_held(visit_.held());
  reply->set_lease_seconds(absl::ToDoubleSeconds(resources_.lease));
  absl::Status status;
  for (const std::string& handle : request.handles()) {
    const absl::StatusOr<std::string> resolved = Resolve(handle);
    status.Update(resolved.ok() ? Release(*resolved) : resolved.status());
  }
  return request.ignore_unknown() ? absl::OkStatus() : status;
}

absl::Status Call::Run(const v1::RemoveRequest& request, v1::RemoveResponse* /*reply*/) {
  return store_.Remove(request.name());
}

absl::Status Call::Run(const v1::ReduceRequest& request, v1::Results* reply) {
  if (request.fetch() && !request.out().empty()) return Invalid("fetch does not go with out");
  ReduceCall call{.keep = request.keep(), .as_state = request.as_state()};
  TENFOLD_ASSIGN_OR_RETURN(call.reduction, wire::Read(request.reduction()));
  TENFOLD_ASSIGN_OR_RETURN(call.arguments, Find(request.inputs()));
  for (const std::string& handle : request.out()) {
    TENFOLD_ASSIGN_OR_RETURN(call.out.emplace_back(), Find(handle));
  }
  const Tensor& input = call.arguments.input;
  TENFOLD_ASSIGN_OR_RETURN(const Reduced reduced,
                           Compute("forward", call.reduction, input, input.layout.count(),
                                   [&] { return Reduce(context_, call); }));
  if (reduced.kept) {
    TENFOLD_ASSIGN_OR_RETURN(*reply->mutable_kept(), Keep(reduced.kept));
  }
  if (call.out.empty()) return Reply(reduced.results, request.fetch(), reply);
  for (const NamedResult& result : reduced.results) Describe(result, reply);
  return absl::OkStatus();
}

absl::Status Call::Run(const v1::ReduceBackwardRequest& request, v1::Results* reply) {
  std::shared_ptr<const KeptForward> forward;
  if (request.kept().empty()) {
    auto described = std::make_shared<KeptForward>();
    TENFOLD_ASSIGN_OR_RETURN(described->reduction, wire::Read(request.reduction()));
    TENFOLD_ASSIGN_OR_RETURN(described->arguments, Find(request.inputs()));
    forward = std::move(described);
  } else if (request.has_inputs() || request.has_reduction() || !request.state().empty()) {
    return Invalid("a kept forward pass goes with no inputs, reduction or state");
  } else {
    TENFOLD_ASSIGN_OR_RETURN(const std::string handle, Resolve(request.kept()));
    TENFOLD_ASSIGN_OR_RETURN(forward, store_.FindKept(handle));
  }
  TENFOLD_ASSIGN_OR_RETURN(const auto state, FindIfGiven("state", request.state()));
  Gradients gradients;
  for (const std::string& handle : request.gradients()) {
    TENFOLD_ASSIGN_OR_RETURN(gradients.emplace_back(), FindIfGiven("gradient", handle));
  }
  const Tensor& input = forward->arguments.input;
  TENFOLD_ASSIGN_OR_RETURN(Tensor gradient,
                           Compute("backward", forward->reduction, input, input.layout.count(),
                                   [&] { return Backward(context_, *forward, state, gradients); }));
  return Reply({{"gradient", std::move(gradient)}}, request.fetch(), reply);
}

absl::Status Call::Run(const v1::InferReduceRequest& request, v1::Results* reply) {
  TENFOLD_ASSIGN_OR_RETURN(const Reduction reduction, wire::Read(request.reduction()));
  Arguments arguments;
  TENFOLD_ASSIGN_OR_RETURN(arguments.input, WithoutStorage(request.input()));
  if (request.has_where()) {
    TENFOLD_ASSIGN_OR_RETURN(arguments.where, WithoutStorage(request.where()));
  }
  if (request.has_weights()) {
    TENFOLD_ASSIGN_OR_RETURN(arguments.weights, WithoutStorage(request.weights()));
  }
  if (request.has_minus()) {
    TENFOLD_ASSIGN_OR_RETURN(arguments.minus, WithoutStorage(request.minus()));
  }
  TENFOLD_ASSIGN_OR_RETURN(const Inferred inferred, Infer(reduction, arguments));
  for (const NamedResult& result : inferred.results) Describe(result, reply);
  reply->set_has_state(inferred.has_state);
  return absl::OkStatus();
}

absl::Status Call::Run(const v1::MergeRequest& request, v1::Results* reply) {
  std::vector<Tensor> states;
  int64_t bytes = 0;
  for (const std::string& handle : request.states()) {
    TENFOLD_ASSIGN_OR_RETURN(states.emplace_back(), Find(handle));
    bytes += states.back().layout.count();
  }
  if (states.empty()) return Invalid("there are no states to merge");
  TENFOLD_ASSIGN_OR_RETURN(const ResultList results, Compute("merge", {}, states[0], bytes, [&] {
                             return Merge(context_, states, request.finish());
                           }));
  return Reply(results, request.fetch(), reply);
}

absl::Status Call::Run(const v1::GetServerInfoRequest& /*request*/, v1::ServerInfo* reply) {
  Memory::Usage usage = context_.allocator.usage();
  if (resources_.tenants.need_tokens()) {
    const bool limited = tenant_.account.limit() != Account::kUnlimited;
    usage = {tenant_.account.used(), 0, limited ? tenant_.account.limit() : usage.limit};
  }
  reply->set_version(TENFOLD_VERSION);
  for (const auto& device : devices_.all()) {
    reply->add_devices(device->name());
    if (device.get() != &devices_.cpu()) Describe(*device, reply->add_gpus());
  }
  reply->set_simd(devices_.cpu().model());
  reply->set_threads(context_.pool.threads());
  reply->set_memory_used(usage.used);
  reply->set_memory_limit(usage.limit);
  reply->set_handles(store_.handle_count());
  for (const std::string& op : OpNames()) reply->add_ops(op);
  return absl::OkStatus();
}

}  // namespace tenfold::server
