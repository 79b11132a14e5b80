// The part of Call that runs a batch.

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "tenfold/core/status.h"
#include "tenfold/server/rpc/call.h"

namespace tenfold::server {

absl::StatusOr<std::string> Call::Resolve(const std::string& handle) const {
  if (batch_ == nullptr || !handle.starts_with('@')) return handle;
  const std::pair<std::string, std::string> parts =
      absl::StrSplit(handle.substr(1), absl::MaxSplits('.', 1));
  int step = 0;
  int index = 0;
  std::string resolved;
  if (absl::SimpleAtoi(parts.first, &step) && step >= 0 && step < batch_->steps_size() - 1) {
    const v1::Results& earlier = batch_->steps(step);
    if (parts.second == "kept") resolved = earlier.kept();
    if (absl::SimpleAtoi(parts.second, &index) && index >= 0 && index < earlier.results_size()) {
      resolved = earlier.results(index).tensor().handle();
    }
  }
  if (resolved.empty()) return Invalid(Quote(handle), " is not a handle that an earlier step gave");
  return resolved;
}

absl::Status Call::RunStep(const v1::Step& step, v1::Results* reply) {
  const auto tensor = [&] { return reply->add_results()->mutable_tensor(); };
  switch (step.request_case()) {
    case v1::Step::kCreate:
      // A name that replaced another could not be taken back if a later step failed.
      if (!step.create().tensor().name().empty()) return Invalid("a batch cannot give names");
      return Run(step.create(), tensor());
    case v1::Step::kView: return Run(step.view(), tensor());
    case v1::Step::kGet: return Run(step.get(), tensor());
    case v1::Step::kReduce: return Run(step.reduce(), reply);
    case v1::Step::kReduceBackward: return Run(step.reduce_backward(), reply);
    case v1::Step::kMerge: return Run(step.merge(), reply);
    case v1::Step::kRelease: {
      v1::ReleaseResponse ignored;
      return Run(step.release(), &ignored);
    }
    default: return Invalid("the step is empty");
  }
}

absl::Status Call::Run(const v1::BatchRequest& request, v1::BatchResponse* reply) {
  if (request.steps_size() > kMaxBatchSteps) {
    return Invalid("a batch has at most ", kMaxBatchSteps, " steps, not ", request.steps_size());
  }
  batch_ = reply;
  for (int i = 0; i < request.steps_size(); ++i) {
    absl::Status status = context_.CheckCancelled();
    if (status.ok()) status = RunStep(request.steps(i), reply->add_steps());
    if (!status.ok()) return Within(absl::StrCat("step ", i), status);
  }
  return absl::OkStatus();
}

}  // namespace tenfold::server
