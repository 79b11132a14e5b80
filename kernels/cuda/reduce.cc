#include "tenfold/kernels/cuda/reduce.h"

#include "tenfold/kernels/cuda/geometry.h"

namespace tenfold::cuda {
namespace {

const AccumulatorKernels& KernelsOf(const Job& job) {
  const ForwardKernels& table = job.element == Element::kFloat32   ? Float32Kernels()
                                : job.element == Element::kFloat64 ? Float64Kernels()
                                                                   : Int64Kernels();
  return table[static_cast<size_t>(job.accumulator)];
}

// What one read of the input gives: a job, or two that have a kernel together.
struct Sweep {
  const AccumulatorKernels* kernels;
  size_t job;
  size_t partner;
};

std::vector<Sweep> SweepsOf(const Recipe& recipe) {
  const std::vector<Job>& jobs = recipe.jobs;
  const auto find = [&](Accumulator accumulator, const FoldParams& params) -> size_t {
    return std::find(jobs.begin(), jobs.end(), Job{accumulator, Element::kFloat32, params}) -
           jobs.begin();
  };
  std::vector<Sweep> sweeps;
  for (size_t i = 0; i < jobs.size(); ++i) {
    const size_t moments = find(Accumulator::kMoments, jobs[i].params);
    const size_t range = find(Accumulator::kRange, jobs[i].params);
    if (std::max(moments, range) == jobs.size() || (i != moments && i != range)) {
      sweeps.push_back({&KernelsOf(jobs[i]), i, i});
    } else if (i == moments) {
      sweeps.push_back({&MomentsAndRangeKernels(), moments, range});
    }
  }
  return sweeps;
}

// One for each launch that the sweep's outputs take; at least one.
std::vector<Delivery> DeliveriesOf(const Sweep& sweep, const Recipe& recipe, int64_t result_count,
                                   const Outputs& outputs, Faults* faults) {
  std::vector<Delivery> deliveries = {{.faults = faults}};
  if (outputs.states != nullptr) {
    deliveries[0].states =
        reinterpret_cast<uint64_t*>(outputs.states) + FirstField(recipe, sweep.job) * result_count;
  }
  for (size_t i = 0; i < outputs.results.size(); ++i) {
    const Output& output = recipe.outputs[i];
    const auto job = static_cast<size_t>(output.job);
    if (job != sweep.job && job != sweep.partner) continue;
    if (deliveries.back().count == Delivery::kMostResults) deliveries.push_back({.faults = faults});
    Delivery& delivery = deliveries.back();
    delivery.results[delivery.count++] = {output.formula,      output.params, GivesUnsigned(output),
                                          static_cast<int>(i), output.dtype,  outputs.results[i]};
  }
  return deliveries;
}

absl::Status MergeParts(const Context& context, Stream& stream, const Sweep& sweep,
                        const std::vector<Delivery>& deliveries, MergeArguments arguments) {
  arguments.team = MergeTeam(arguments.results, arguments.part_count);
  for (const Delivery& delivery : deliveries) {
    arguments.delivery = delivery;
    TENFOLD_RETURN_IF_ERROR(stream.Launch(context, sweep.kernels->merge,
                                          CeilDiv(arguments.results, arguments.team.width),
                                          arguments.team.width * arguments.part_count, arguments));
  }
  return absl::OkStatus();
}

absl::Status RunSweep(const Context& context, Stream& stream, const Sweep& sweep, const Plan& plan,
                      const Inputs& inputs, const std::vector<Delivery>& deliveries) {
  const Job& job = plan.recipe.jobs[sweep.job];
  FoldArguments arguments{
      .params = job.params,
      .geometry = GeometryOf(plan, plan.axes, inputs, job.element, Sharing::kFold)};
  const Geometry& g = arguments.geometry;
  arguments.sources = SourcesOf(g, plan.recipe, inputs, stream.faults());
  const auto fold = [&](const Delivery& delivery) {
    arguments.delivery = delivery;
    return stream.Launch(context,
                         inputs.weights ? sweep.kernels->weighted_fold : sweep.kernels->fold,
                         BlocksOf(g), BlockElementsOf(g), arguments);
  };
  if (g.splits == 1) {
    for (const Delivery& delivery : deliveries) TENFOLD_RETURN_IF_ERROR(fold(delivery));
    return absl::OkStatus();
  }
  const int64_t part_words = sweep.kernels->fields * g.results;
  TENFOLD_ASSIGN_OR_RETURN(uint64_t* const parts, stream.Scratch<uint64_t>(g.splits * part_words));
  TENFOLD_RETURN_IF_ERROR(fold({.states = parts}));
  return MergeParts(context, stream, sweep, deliveries,
                    {.params = job.params,
                     .results = g.results,
                     .parts = parts,
                     .part_count = g.splits,
                     .part_words = part_words});
}

}  // namespace

int64_t FirstField(const Recipe& recipe, size_t job) {
  int64_t fields = 0;
  for (size_t i = 0; i < job; ++i) fields += KernelsOf(recipe.jobs[i]).fields;
  return fields;
}

absl::Status Reduce(const Context& context, Stream& stream, const Plan& plan, const Inputs& inputs,
                    const Outputs& outputs) {
  for (const Sweep& sweep : SweepsOf(plan.recipe)) {
    TENFOLD_RETURN_IF_ERROR(
        RunSweep(context, stream, sweep, plan, inputs,
                 DeliveriesOf(sweep, plan.recipe, plan.result_count, outputs, stream.faults())));
  }
  return absl::OkStatus();
}

absl::Status Merge(const Context& context, Stream& stream, const Recipe& recipe,
                   int64_t result_count, std::span<const std::byte* const> parts,
                   const Outputs& outputs) {
  if (result_count == 0) return absl::OkStatus();
  const int64_t part_words = FirstField(recipe, recipe.jobs.size()) * result_count;
  const int64_t part_bytes = part_words * 8;
  TENFOLD_ASSIGN_OR_RETURN(std::byte* const joined, stream.Scratch(std::ssize(parts) * part_bytes));
  for (size_t i = 0; i < parts.size(); ++i) {
    TENFOLD_RETURN_IF_ERROR(stream.CopyWithin(parts[i], part_bytes, joined + i * part_bytes));
  }
  for (const Sweep& sweep : SweepsOf(recipe)) {
    TENFOLD_RETURN_IF_ERROR(MergeParts(
        context, stream, sweep, DeliveriesOf(sweep, recipe, result_count, outputs, stream.faults()),
        {.params = recipe.jobs[sweep.job].params,
         .results = result_count,
         .parts =
             reinterpret_cast<uint64_t*>(joined) + FirstField(recipe, sweep.job) * result_count,
         .part_count = std::ssize(parts),
         .part_words = part_words}));
  }
  return absl::OkStatus();
}

}  // namespace tenfold::cuda
