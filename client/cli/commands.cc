#include "commands.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "deliver.h"
#include "interrupt.h"
#include "tenfold/core/status.h"
#include "workspace.h"

namespace tenfold::cli {
namespace {

absl::Status Deliver(const std::vector<Tensor>& tensors, const Arguments& arguments) {
  std::vector<Result> results;
  results.reserve(tensors.size());
  for (const Tensor& tensor : tensors) results.push_back({tensor.result_name(), tensor});
  return Deliver(results, arguments.outputs);
}

// As in PyTorch, these give no index for the whole tensor.
std::string WithoutDims(const std::string& op) {
  if (op == "max" || op == "min") return "a" + op;
  return op == "median" || op == "nanmedian" ? op + "_value" : op;
}

absl::StatusOr<std::vector<double>> EdgesOf(const std::string& text) {
  std::vector<double> edges;
  if (!HasExtension(text, ".npy")) {
    for (const absl::string_view word : absl::StrSplit(text, ',')) {
      if (absl::SimpleAtod(word, &edges.emplace_back())) continue;
      return Invalid("--edges takes numbers or a .npy file, not ", Quote(std::string(word)));
    }
    return edges;
  }
  TENFOLD_ASSIGN_OR_RETURN(const Checkpoint file, OpenCheckpoint(text));
  const StoredTensor& stored = file.tensors[0];
  if (stored.type.shape.size() != 1 || stored.type.shape[0] == 0 || stored.type.bytes() > 1 << 20) {
    return Invalid(Quote(text), " is ", ToString(stored.type), ", not a list of edges");
  }
  HostTensor host{stored.type, std::string(stored.type.bytes(), '\0')};
  TENFOLD_RETURN_IF_ERROR(stored.Read(0, host.bytes));
  return host.As<double>();
}

absl::StatusOr<Reduction> ReductionOf(const Arguments& arguments) {
  Reduction reduction{.dims = Dims(arguments.dims.begin(), arguments.dims.end()),
                      .keepdim = arguments.keepdim,
                      .abs = arguments.abs};
  const std::vector<std::string> names = absl::StrSplit(absl::AsciiStrToLower(arguments.ops),
                                                        absl::ByAnyChar(", "), absl::SkipEmpty());

  for (const std::string& name : names) {
    reduction.ops.push_back({arguments.dims.empty() ? WithoutDims(name) : name});
  }
  // As in PyTorch, these two take the last dim by default.
  const auto takes_last = [](const std::string& name) {
    return name == "kthvalue" || name == "mode";
  };
  if (arguments.dims.empty() && std::ranges::any_of(names, takes_last)) {
    if (!std::ranges::all_of(names, takes_last)) {
      return Invalid(
          "give --dim: kthvalue and mode take the last dim by default, and other ops all");
    }
    reduction.dims = {-1};
  }
  reduction.shared = arguments.parameters;
  if (!arguments.edges.empty()) {
    TENFOLD_ASSIGN_OR_RETURN(reduction.shared.edges, EdgesOf(arguments.edges));
  }
  if (!arguments.dtype.empty()) {
    TENFOLD_ASSIGN_OR_RETURN(reduction.dtype, ParseDType(arguments.dtype));
  }
  if (!arguments.whole_shape.empty()) {
    reduction.piece = Piece{Dims(arguments.whole_shape.begin(), arguments.whole_shape.end()),
                            Dims(arguments.start.begin(), arguments.start.end())};
  }
  return reduction;
}

// What reduce and backward have in common. The tensors go before their workspace.
struct Job {
  Workspace workspace;
  Reduction reduction;
  Tensor input;
  Operands operands;
};

absl::StatusOr<Job> Prepare(const Arguments& arguments) {
  TENFOLD_ASSIGN_OR_RETURN(Reduction reduction, ReductionOf(arguments));
  std::vector<std::string> sources = arguments.gradients;
  sources.insert(sources.end(), {arguments.where, arguments.weights, arguments.minus});
  std::erase_if(sources, [](const std::string& source) { return NumberIn(source).has_value(); });
  sources.insert(sources.end(), {arguments.source, arguments.state});
  TENFOLD_ASSIGN_OR_RETURN(Workspace workspace, Workspace::Open(arguments, sources));
  Operands operands;
  TENFOLD_ASSIGN_OR_RETURN(operands.where, workspace.LoadOperand(arguments.where));
  TENFOLD_ASSIGN_OR_RETURN(operands.weights, workspace.LoadOperand(arguments.weights));
  TENFOLD_ASSIGN_OR_RETURN(operands.minus, workspace.LoadOperand(arguments.minus));
  TENFOLD_ASSIGN_OR_RETURN(Tensor input, workspace.Load(arguments.source));
  workspace.Follow(input);
  return Job{std::move(workspace), std::move(reduction), std::move(input), std::move(operands)};
}

}  // namespace

absl::Status Health(const Arguments& arguments) {
  TENFOLD_ASSIGN_OR_RETURN(const Workspace workspace, Workspace::Connect(arguments));
  const CallOptions options{.timeout = absl::Seconds(5)};
  const absl::StatusOr<ServerInfo> answer = workspace.client().Info(options);
  if (absl::IsUnauthenticated(answer.status()) && arguments.token.empty()) {
    TENFOLD_RETURN_IF_ERROR(workspace.client().CheckHealth(options));
    absl::PrintF("serving; a token would tell more\n");
    return absl::OkStatus();
  }
  TENFOLD_ASSIGN_OR_RETURN(const ServerInfo info, answer);
  for (const GpuInfo& gpu : info.gpus) {
    if (!gpu.failure.empty()) return absl::InternalError(gpu.failure);
  }
  absl::PrintF("serving: version %s, %s, %d threads, %d of %d MiB in use, %d handles\n",
               Printable(info.version), Printable(info.simd), info.threads, info.memory_used >> 20,
               info.memory_limit >> 20, info.handles);
  for (const GpuInfo& gpu : info.gpus) {
    absl::PrintF("%s: %s, %d of %d MiB in use\n", Printable(gpu.name), Printable(gpu.model),
                 gpu.memory_used >> 20, gpu.memory_limit >> 20);
  }
  return absl::OkStatus();
}

absl::Status Reduce(const Arguments& arguments) {
  TENFOLD_ASSIGN_OR_RETURN(const Job job, Prepare(arguments));
  if (arguments.as_state) {
    TENFOLD_ASSIGN_OR_RETURN(const Tensor state,
                             job.input.State(job.reduction, job.operands, Interruptible()));
    return Deliver({state}, arguments);
  }
  TENFOLD_ASSIGN_OR_RETURN(const auto results,
                           job.input.Reduce(job.reduction, job.operands, Interruptible()));
  return Deliver(results, arguments);
}

absl::Status Backward(const Arguments& arguments) {
  TENFOLD_ASSIGN_OR_RETURN(const Job job, Prepare(arguments));
  TENFOLD_ASSIGN_OR_RETURN(const auto state, job.workspace.LoadOperand(arguments.state));
  Gradients gradients;
  if (!arguments.gradients.empty()) {
    // The files go to the floating results in order; indices and counts take none.
    OperandsOf<TensorType> types;
    if (job.operands.minus) types.minus = job.operands.minus->type();
    TENFOLD_ASSIGN_OR_RETURN(const auto results,
                             job.workspace.client().Infer(job.input.type(), job.reduction, types));
    size_t floating = 0;
    for (const auto& [name, type] : results) {
      gradients.emplace_back();
      if (!IsFloating(type.dtype) || floating++ >= arguments.gradients.size()) continue;
      TENFOLD_ASSIGN_OR_RETURN(gradients.back(),
                               job.workspace.LoadOperand(arguments.gradients[floating - 1]));
    }
    if (floating != arguments.gradients.size()) {
      return Invalid("there are ", floating, " floating results, but --grad is given ",
                     arguments.gradients.size(), " times");
    }
  }
  TENFOLD_ASSIGN_OR_RETURN(
      const Tensor gradient,
      job.input.Backward(job.reduction, gradients, job.operands, state, Interruptible()));
  return Deliver({gradient}, arguments);
}

absl::Status Merge(const Arguments& arguments) {
  TENFOLD_ASSIGN_OR_RETURN(const Workspace workspace, Workspace::Open(arguments, arguments.states));
  std::vector<Tensor> states;
  for (const std::string& source : arguments.states) {
    TENFOLD_ASSIGN_OR_RETURN(Tensor state, workspace.Load(source));
    states.push_back(std::move(state));
  }
  if (arguments.as_state) {
    TENFOLD_ASSIGN_OR_RETURN(const Tensor merged,
                             workspace.client().Merge(states, Interruptible()));
    return Deliver({merged}, arguments);
  }
  TENFOLD_ASSIGN_OR_RETURN(const auto results, workspace.client().Finish(states, Interruptible()));
  return Deliver(results, arguments);
}

}  // namespace tenfold::cli
