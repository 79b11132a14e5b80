#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "tenfold/kernels/runtime/context.h"
#include "tenfold/server/engine/engine.h"
#include "tenfold/server/rpc/resources.h"
#include "tenfold/v1/tensor_service.pb.h"

namespace tenfold::server {

// One client call: turns its messages into work for the engine, and results into handles.
// Unless the call is committed, the handles that it made go with it.
class Call {
 public:
  // `record` outlives the call, which notes there what it did.
  Call(Resources& resources, Tenant& tenant, std::string session, uint64_t number,
       CallRecord& record, std::function<bool()> cancelled);
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call();

  const Context& context() const { return context_; }
  CallRecord& record() { return record_; }
  absl::StatusOr<Gate::Pass> Enter(Gate& gate);
  void Commit() { made_.clear(); }
  void CountMessages(int64_t bytes) { messages_.push_back(Charge::Force(context_, bytes)); }
  absl::Status Release(const std::string& handle) { return store_.Release(visit_, handle); }

  absl::Status Run(const v1::CreateRequest& request, v1::TensorInfo* reply);
  absl::Status Run(const v1::LoadRequest& request, v1::LoadResponse* reply);
  absl::Status Run(const v1::ViewRequest& request, v1::TensorInfo* reply);
  absl::Status Run(const v1::CopyRequest& request, v1::TensorInfo* reply);
  absl::Status Run(const v1::GetRequest& request, v1::TensorInfo* reply);
  absl::Status Run(const v1::ListRequest& request, v1::ListResponse* reply);
  absl::Status Run(const v1::ReleaseRequest& request, v1::ReleaseResponse* reply);
  absl::Status Run(const v1::RemoveRequest& request, v1::RemoveResponse* reply);
  absl::Status Run(const v1::ReduceRequest& request, v1::Results* reply);
  absl::Status Run(const v1::ReduceBackwardRequest& request, v1::Results* reply);
  absl::Status Run(const v1::InferReduceRequest& request, v1::Results* reply);
  absl::Status Run(const v1::MergeRequest& request, v1::Results* reply);
  absl::Status Run(const v1::BatchRequest& request, v1::BatchResponse* reply);
  absl::Status Run(const v1::GetServerInfoRequest& request, v1::ServerInfo* reply);

  // The two ends of an upload: memory for a tensor, and its handle and name once it is filled.
  absl::StatusOr<Tensor> Begin(const v1::NewTensor& spec);
  absl::Status Publish(const v1::NewTensor& spec, const Tensor& tensor, v1::TensorInfo* reply);

  absl::StatusOr<Tensor> Find(const std::string& handle) const;

 private:
  static constexpr int64_t kInlineBytes = 2 << 20;
  static constexpr int64_t kLargeElements = 1 << 20;
  static constexpr int kMaxBatchSteps = 4096;
  static constexpr int kMaxPatterns = 4096;

  // The handle itself, or the one that a reference to an earlier step stands for.
  absl::StatusOr<std::string> Resolve(const std::string& handle) const;
  absl::StatusOr<std::optional<Tensor>> FindIfGiven(const char* role,
                                                    const std::string& handle) const;
  absl::StatusOr<Arguments> Find(const v1::Inputs& inputs) const;
  // Waits for its turn if work on so many elements is large. A small call gets a null pass.
  absl::StatusOr<Gate::Pass> Admit(int64_t elements);
  // Admits a pass over `input`, and records how long it waited and ran.
  template <class Work>
  auto Compute(const char* pass, const Reduction& reduction, const Tensor& input, int64_t elements,
               Work work) -> decltype(work());
  absl::StatusOr<std::string> Keep(Store::Object object);
  absl::Status Reply(const Tensor& tensor, v1::TensorInfo* info);
  absl::Status Reply(const ResultList& results, bool fetch, v1::Results* reply);
  absl::Status RunStep(const v1::Step& step, v1::Results* reply);

  Resources& resources_;
  Tenant& tenant_;
  CallRecord& record_;
  Store& store_;
  const Devices& devices_;
  const Context context_;
  const Store::Visit visit_;
  std::vector<Charge> messages_;
  std::vector<std::string> made_;
  int64_t inline_bytes_left_ = kInlineBytes;
  const v1::BatchResponse* batch_ = nullptr;
};

}  // namespace tenfold::server
