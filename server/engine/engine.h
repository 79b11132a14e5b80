#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "tenfold/kernels/runtime/context.h"
#include "tenfold/server/store/tensor.h"

// Runs reductions on tensors: checks a call, locks what it touches, runs the kernels and commits
// the results. Thread-safe. A failed call changes nothing.
namespace tenfold::server {

struct NamedResult {
  std::string name;
  Tensor tensor;  // From Infer, without storage.
};
using ResultList = std::vector<NamedResult>;

struct ReduceCall {
  Reduction reduction;
  Arguments arguments;
  std::vector<Tensor> out = {};
  bool keep = false;
  bool as_state = false;
};

struct Reduced {
  ResultList results;
  std::shared_ptr<const KeptForward> kept;
};

absl::StatusOr<Reduced> Reduce(const Context& context, const ReduceCall& call);

struct Inferred {
  ResultList results;
  bool has_state;
};

// The arguments need no storage.
absl::StatusOr<Inferred> Infer(const Reduction& reduction, const Arguments& arguments);

// Gives one state, or with `finish` the results, on the first state's device. There is one.
absl::StatusOr<ResultList> Merge(const Context& context, const std::vector<Tensor>& states,
                                 bool finish);

// One entry per result, or none for ones throughout.
using Gradients = std::vector<std::optional<Tensor>>;

// `forward` may have no versions and no states. `state` is the merged state of a larger tensor.
absl::StatusOr<Tensor> Backward(const Context& context, const KeptForward& forward,
                                const std::optional<Tensor>& state, const Gradients& gradients);

// A row-major copy.
absl::StatusOr<Tensor> Copy(const Context& context, const Tensor& tensor, Device& device);

// For GetServerInfo.
std::vector<std::string> OpNames();

}  // namespace tenfold::server
