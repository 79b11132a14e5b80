#include "tenfold/server/engine/engine.h"

#include <algorithm>

#include "tenfold/core/status.h"
#include "tenfold/kernels/cpu/reduce.h"
#include "tenfold/kernels/plan/op_table.h"
#include "tenfold/server/engine/state_format.h"
#include "tenfold/server/engine/transfer.h"

namespace tenfold::server {
namespace {

Inputs InputsOf(const Arguments& arguments) {
  const auto ref = [](const Tensor& tensor) {
    return tensor.storage ? RefOf(tensor) : TensorRef{nullptr, tensor.dtype, tensor.layout};
  };
  const auto maybe = [&](const std::optional<Tensor>& tensor) {
    return tensor ? std::optional(ref(*tensor)) : std::nullopt;
  };
  return {{maybe(arguments.where), maybe(arguments.weights), maybe(arguments.minus)},
          ref(arguments.input)};
}

absl::Status CheckIsOn(const Device& device, const char* role, const Tensor& tensor) {
  if (&tensor.device() == &device) return absl::OkStatus();
  return Invalid("the input is on ", device.name(), ", but ", role, " is on ",
                 tensor.device().name(), "; copy one to the other's device");
}

absl::Status CheckAreOn(const Device& device, const Arguments& arguments) {
  absl::Status status;
  if (arguments.where) status.Update(CheckIsOn(device, "where", *arguments.where));
  if (arguments.weights) status.Update(CheckIsOn(device, "weights", *arguments.weights));
  if (arguments.minus) status.Update(CheckIsOn(device, "minus", *arguments.minus));
  return status;
}

// New tensors for a kernel to fill: the recipe's results, or its state.
class Destination {
 public:
  absl::Status Allocate(const Context& context, Device& device, const Plan& plan, bool as_state) {
    const Recipe& recipe = plan.recipe;
    const Dims& shape = plan.result_shape;
    if (as_state) {
      const std::string header = EncodeStateHeader(recipe.signature, shape);
      const int64_t bytes = std::ssize(header) + ExportedBytes(recipe, ElementCount(shape));
      TENFOLD_ASSIGN_OR_RETURN(Tensor state,
                               AllocateTensor(context, device, {DType::kUInt8, {bytes}}));
      TENFOLD_RETURN_IF_ERROR(device.CopyIn(header.data(), std::ssize(header), state.first()));
      states_ = state.first() + header.size();
      results_.push_back({"state", std::move(state)});
      return absl::OkStatus();
    }
    for (const Output& output : recipe.outputs) {
      TENFOLD_RETURN_IF_ERROR(CheckShape(plan.ShapeOf(output)));
      TENFOLD_ASSIGN_OR_RETURN(
          Tensor tensor, AllocateTensor(context, device, {output.dtype, plan.ShapeOf(output)}));
      pointers_.push_back(tensor.first());
      results_.push_back({output.name, std::move(tensor)});
    }
    return absl::OkStatus();
  }

  Outputs outputs() const { return {pointers_, states_}; }
  ResultList Take() { return std::move(results_); }

 private:
  ResultList results_;
  std::vector<std::byte*> pointers_;
  std::byte* states_ = nullptr;
};

absl::Status CheckOut(const Plan& plan, const std::vector<Tensor>& out) {
  const std::vector<Output>& outputs = plan.recipe.outputs;
  if (!out.empty() && out.size() != outputs.size()) {
    return Invalid("out needs one tensor for each of ", outputs.size(), " results, not ",
                   out.size());
  }
  for (size_t i = 0; i < out.size(); ++i) {
    const TensorType wanted{outputs[i].dtype, plan.ShapeOf(outputs[i])};
    if (out[i].type() != wanted) {
      return Invalid("out is ", ToString(out[i].type()), ", but ", outputs[i].name, " gives ",
                     ToString(wanted));
    }
    if (OverlapsItself(out[i].layout)) {
      return Invalid("out overlaps itself: shape ", ToString(out[i].layout.shape), " with strides ",
                     ToString(out[i].layout.strides));
    }
    for (size_t j = 0; j < i; ++j) {
      if (out[i].storage == out[j].storage && Overlap(out[i].layout, out[j].layout)) {
        return Invalid("the outs of ", outputs[j].name, " and ", outputs[i].name, " overlap");
      }
    }
  }
  return absl::OkStatus();
}

// For short slices, writing and reading states would cost more than computing them again.
bool WorthKeeping(const Plan& plan) {
  return plan.recipe.OnlyFolds() && plan.slice_count * SizeOf(plan.recipe.signature.input) >=
                                        16 * cpu::StateBytes(plan.recipe);
}

struct OpenState : DecodedState {
  Tensor bytes;

  const std::byte* states() const { return bytes.first() + header_bytes; }
};

// Brings a state from any device to `device`. Needs a read lock on `tensor`.
absl::StatusOr<OpenState> Open(const Context& context, const Tensor& tensor, Device& device) {
  if (tensor.dtype != DType::kUInt8 || tensor.layout.rank() != 1) {
    return Invalid("it is ", ToString(tensor.type()), ", and a state is a 1-dim uint8 tensor");
  }
  const auto read = [&](int64_t offset, std::span<std::byte> to) {
    return tensor.device().CopyOut(context, RefOf(tensor), offset, std::ssize(to), to.data());
  };
  TENFOLD_ASSIGN_OR_RETURN(DecodedState decoded, DecodeState(read, tensor.layout.count()));
  TENFOLD_ASSIGN_OR_RETURN(Tensor bytes, Contiguous(context, tensor, device));
  return OpenState{std::move(decoded), std::move(bytes)};
}

absl::Status CheckMatches(const DecodedState& state, const Recipe& recipe, const Dims& shape) {
  if (state.recipe.signature != recipe.signature) {
    const std::string given = ToString(state.recipe.signature);
    const std::string wanted = ToString(recipe.signature);
    if (given == wanted) return Invalid("it is for other edges or q");
    return Invalid("it is for ", given, ", not for ", wanted);
  }
  if (state.result_shape != shape) {
    return Invalid("it is for results of shape ", ToString(state.result_shape), ", not ",
                   ToString(shape));
  }
  return absl::OkStatus();
}

// `copies` keeps alive what the result points to.
absl::StatusOr<std::vector<Incoming>> IncomingOf(const Context& context, Device& device,
                                                 const Plan& plan, const Gradients& gradients,
                                                 std::vector<Tensor>& copies) {
  const std::vector<Output>& outputs = plan.recipe.outputs;
  if (!gradients.empty() && gradients.size() != outputs.size()) {
    return Invalid("backward needs one gradient for each of ", outputs.size(), " results, not ",
                   gradients.size());
  }
  std::vector<Incoming> incoming;
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (gradients.empty()) {
      if (outputs[i].HasGradient()) incoming.push_back({i});
      continue;
    }
    const std::optional<Tensor>& gradient = gradients[i];
    if (!gradient) continue;
    if (!outputs[i].HasGradient()) {
      return Invalid(outputs[i].name, " is ",
                     IsBinned(outputs[i].formula) ? "made from counts" : NameOf(outputs[i].dtype),
                     ", and takes no gradient");
    }
    if (!IsFloating(gradient->dtype) || gradient->layout.shape != plan.ShapeOf(outputs[i])) {
      return Invalid("the gradient of ", outputs[i].name, " must be floating and of shape ",
                     ToString(plan.ShapeOf(outputs[i])), ", not ", ToString(gradient->type()));
    }
    TENFOLD_RETURN_IF_ERROR(CheckIsOn(device, "a gradient", *gradient));
    TENFOLD_ASSIGN_OR_RETURN(copies.emplace_back(), Contiguous(context, *gradient, device));
    incoming.push_back({i, copies.back().first(), gradient->dtype});
  }
  if (incoming.empty()) {
    return Invalid("no floating result of ", ToString(plan.recipe.signature), " has a gradient");
  }
  return incoming;
}

}  // namespace

absl::StatusOr<Reduced> Reduce(const Context& context, const ReduceCall& call) {
  if (call.as_state && (call.keep || !call.out.empty())) {
    return Invalid("a state goes with neither keep nor out");
  }
  Device& device = call.arguments.input.device();
  TENFOLD_RETURN_IF_ERROR(CheckAreOn(device, call.arguments));
  for (const Tensor& view : call.out) TENFOLD_RETURN_IF_ERROR(CheckIsOn(device, "out", view));
  const Inputs inputs = InputsOf(call.arguments);
  const bool states = call.keep || call.as_state;
  TENFOLD_ASSIGN_OR_RETURN(
      Plan plan, MakePlan(call.reduction, inputs, states ? Pass::kStates : Pass::kResults));
  TENFOLD_RETURN_IF_ERROR(call.as_state ? CheckHasState(plan.recipe)
                                        : CheckWeightsDoNotCancel(call.reduction, inputs));
  TENFOLD_RETURN_IF_ERROR(CheckOut(plan, call.out));

  Destination destination;
  TENFOLD_RETURN_IF_ERROR(destination.Allocate(context, device, plan, call.as_state));
  Outputs outputs = destination.outputs();
  const auto kept = call.keep
                        ? std::make_shared<KeptForward>(KeptForward{call.reduction, call.arguments})
                        : nullptr;
  if (kept && WorthKeeping(plan)) {
    TENFOLD_ASSIGN_OR_RETURN(
        kept->states,
        context.Allocate(device.memory(), plan.result_count * cpu::StateBytes(plan.recipe)));
    outputs.states = kept->states.get();
  } else if (kept) {
    TENFOLD_ASSIGN_OR_RETURN(plan, MakePlan(call.reduction, inputs, Pass::kResults));
  }

  StorageLock lock;
  for (const Tensor* tensor : call.arguments.All()) lock.Read(*tensor);
  for (const Tensor& tensor : call.out) lock.Write(tensor);
  lock.Acquire();
  if (kept) {
    for (const Tensor* tensor : call.arguments.All())
      kept->versions.push_back(tensor->storage->version);
  }
  TENFOLD_RETURN_IF_ERROR(device.Reduce(context, plan, inputs, outputs));

  Reduced reduced{destination.Take(), kept};
  for (size_t i = 0; i < call.out.size(); ++i) {
    TENFOLD_RETURN_IF_ERROR(WriteInto(context, reduced.results[i].tensor, call.out[i]));
    reduced.results[i].tensor = call.out[i];
  }
  if (kept) {
    for (const NamedResult& result : reduced.results) {
      kept->results.push_back({result.tensor.storage, result.tensor.storage->version});
    }
  }
  return reduced;
}

absl::StatusOr<Inferred> Infer(const Reduction& reduction, const Arguments& arguments) {
  const Inputs inputs = InputsOf(arguments);
  TENFOLD_ASSIGN_OR_RETURN(const Plan plan, MakePlan(reduction, inputs, Pass::kResults));
  TENFOLD_RETURN_IF_ERROR(CheckWeightsDoNotCancel(reduction, inputs));
  ResultList results;
  for (const Output& output : plan.recipe.outputs) {
    results.push_back(
        {output.name, {nullptr, output.dtype, Layout::RowMajor(plan.ShapeOf(output))}});
  }
  return Inferred{std::move(results), CheckHasState(plan.recipe).ok()};
}

absl::StatusOr<ResultList> Merge(const Context& context, const std::vector<Tensor>& states,
                                 bool finish) {
  StorageLock lock;
  for (const Tensor& state : states) lock.Read(state);
  lock.Acquire();

  Device& device = states[0].device();
  std::optional<OpenState> first;
  std::vector<Tensor> alive;
  std::vector<const std::byte*> parts;
  for (const Tensor& tensor : states) {
    absl::StatusOr<OpenState> state = Open(context, tensor, device);
    absl::Status status = state.status();
    if (status.ok() && first) status = CheckMatches(*state, first->recipe, first->result_shape);
    if (!status.ok()) return Within(absl::StrCat("state ", parts.size()), status);
    parts.push_back(state->states());
    alive.push_back(state->bytes);
    if (!first) first = *std::move(state);
  }
  const OpenState& model = first.value();
  if (states.size() > 1 && model.recipe.gives_indices && !model.recipe.signature.placed) {
    return Invalid("the indices of ", ToString(model.recipe.signature),
                   " count within each piece; give every piece its whole shape and start");
  }
  Destination destination;
  TENFOLD_RETURN_IF_ERROR(
      destination.Allocate(context, device, {model.recipe, model.result_shape}, !finish));
  TENFOLD_RETURN_IF_ERROR(device.Merge(context, model.recipe, ElementCount(model.result_shape),
                                       parts, destination.outputs()));
  return destination.Take();
}

absl::StatusOr<Tensor> Backward(const Context& context, const KeptForward& forward,
                                const std::optional<Tensor>& state, const Gradients& gradients) {
  Device& device = forward.arguments.input.device();
  TENFOLD_RETURN_IF_ERROR(CheckAreOn(device, forward.arguments));
  const Inputs inputs = InputsOf(forward.arguments);
  TENFOLD_ASSIGN_OR_RETURN(Plan plan, MakePlan(forward.reduction, inputs, Pass::kBackward));
  if (!state) TENFOLD_RETURN_IF_ERROR(CheckWeightsDoNotCancel(forward.reduction, inputs));
  plan.has_own_states = forward.states != nullptr && !state;
  const Tensor& input = forward.arguments.input;
  if (!IsFloating(input.dtype))
    return Invalid("an input of ", NameOf(input.dtype), " has no gradient");

  const auto needs_state = [](const Output& output) {
    return (InfoOf(output.formula).gradient_needs & kNeedsState) != 0;
  };
  if (!state && plan.slice_count != plan.whole_slice_count &&
      std::ranges::any_of(plan.recipe.outputs, needs_state)) {
    return Invalid("the gradient of a piece needs the merged state of the whole");
  }

  const auto arguments = forward.arguments.All();
  StorageLock lock;
  for (const Tensor* tensor : arguments) lock.Read(*tensor);
  for (const std::optional<Tensor>& gradient : gradients) {
    if (gradient) lock.Read(*gradient);
  }
  if (state) lock.Read(*state);
  lock.Acquire();
  for (size_t i = 0; i < forward.versions.size(); ++i) {
    if (arguments[i]->storage->version != forward.versions[i]) {
      return absl::FailedPreconditionError(absl::StrCat(
          i == 0 ? "the input" : "an operand", " has been written since the forward pass"));
    }
  }

  for (size_t i = 0; i < forward.results.size(); ++i) {
    const std::shared_ptr<const Storage> result = forward.results[i].storage.lock();
    const bool used = gradients.empty() || (i < gradients.size() && gradients[i]);
    if (used && result != nullptr && result->version != forward.results[i].version) {
      return absl::FailedPreconditionError("the result has been written since the forward pass");
    }
  }

  std::vector<Tensor> copies;
  const std::byte* states = forward.states.get();
  if (state) {
    TENFOLD_RETURN_IF_ERROR(CheckHasState(plan.recipe));
    const absl::StatusOr<OpenState> open = Open(context, *state, device);
    TENFOLD_RETURN_IF_ERROR(Within(
        "state", open.ok() ? CheckMatches(*open, plan.recipe, plan.result_shape) : open.status()));
    states = open->states();
    copies.push_back(open->bytes);
  }
  TENFOLD_ASSIGN_OR_RETURN(const auto incoming,
                           IncomingOf(context, device, plan, gradients, copies));
  TENFOLD_ASSIGN_OR_RETURN(
      Tensor gradient,
      AllocateTensor(context, device, {ComputedAs(input.dtype), input.layout.shape}));
  TENFOLD_RETURN_IF_ERROR(
      device.Backward(context, plan, inputs, states, incoming, gradient.first()));
  return gradient;
}

absl::StatusOr<Tensor> Copy(const Context& context, const Tensor& tensor, Device& device) {
  const std::shared_lock lock(tensor.storage->mutex);
  return CopyTo(context, tensor, device);
}

std::vector<std::string> OpNames() {
  std::vector<std::string> names;
  for (const OpInfo& op : OpTable()) names.emplace_back(op.name);
  return names;
}

}  // namespace tenfold::server
