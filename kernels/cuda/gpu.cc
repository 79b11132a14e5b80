#include "tenfold/kernels/cuda/driver.h"
#include "tenfold/kernels/cuda/geometry.h"
#include "tenfold/kernels/cuda/memory.h"
#include "tenfold/kernels/cuda/reduce.h"
#include "tenfold/kernels/plan/faults.h"

namespace tenfold::cuda {
namespace {

absl::Status Report(const Faults& faults, const Recipe& recipe) {
  if (faults.bad_weight) return BadWeight(faults.weight);
  if (faults.misfit) {
    return ElementDoesNotFit(reinterpret_cast<const std::byte*>(&faults.misfit_bits),
                             faults.misfit_dtype,
                             recipe.signature.cast.value_or(recipe.signature.input));
  }
  if (faults.without_result > 0) return NoResult(recipe.outputs[faults.without_result - 1]);
  if (faults.too_large > 0) return ResultDoesNotFit(recipe.outputs[faults.too_large - 1]);
  return absl::OkStatus();
}

// Between `count` elements of a view, from the row-major index `first` on, and a dense array.
absl::Status CopyStrided(const Context& context, Stream& stream, const TensorRef& view,
                         int64_t first, int64_t count, std::byte* dense, bool to_dense) {
  if (count == 0) return absl::OkStatus();
  CopyArguments arguments{.strided = view.first(),
                          .dense = dense,
                          .to_dense = to_dense,
                          .element_bytes = static_cast<int>(SizeOf(view.dtype)),
                          .first = first,
                          .count = count};
  for (int64_t d = view.layout.rank(); d-- > 0;) {
    const Axis axis{.size = view.layout.shape[d], .strides = {view.layout.strides[d]}};
    if (axis.size > 1) arguments.digits[arguments.digit_count++] = DigitOf(axis);
  }
  return stream.Launch(context, CopyKernel(), CeilDiv(count, kBlockThreads), kBlockThreads,
                       arguments);
}

class Gpu final : public Device {
 public:
  Gpu(int index, std::function<void()> on_failure) : health_(index, std::move(on_failure)) {}

  absl::Status Open() {
    TENFOLD_RETURN_IF_ERROR(health_.Enter());
    cudaDeviceProp properties = {};
    TENFOLD_CUDA(health_, cudaGetDeviceProperties, &properties, health_.index());
    model_ = properties.name;
    return memory_.Open(static_cast<int64_t>(properties.totalGlobalMem));
  }

  const std::string& name() const override { return health_.name(); }
  std::string model() const override { return model_; }
  Memory& memory() override { return memory_; }
  absl::Status health() const override { return health_.status(); }

  int64_t StateBytes(const Recipe& recipe) const override {
    return 8 * FirstField(recipe, recipe.jobs.size());
  }

  absl::Status Fold(const Context& context, const Plan& plan, const Inputs& inputs,
                    const Outputs& outputs) override {
    return RunKernels(context, plan.recipe, [&](Stream& stream) {
      return cuda::Reduce(context, stream, plan, inputs, outputs);
    });
  }
  absl::Status Join(const Context& context, const Recipe& recipe, int64_t result_count,
                    std::span<const std::byte* const> parts, const Outputs& outputs) override {
    return RunKernels(context, recipe, [&](Stream& stream) {
      return cuda::Merge(context, stream, recipe, result_count, parts, outputs);
    });
  }
  absl::Status Differentiate(const Context& context, const Plan& plan, const Inputs& inputs,
                             const std::byte* states, std::span<const Incoming> incoming,
                             std::byte* gradient) override {
    return RunKernels(context, plan.recipe, [&](Stream& stream) {
      return cuda::Backward(context, stream, plan, inputs, states, incoming, gradient);
    });
  }
  absl::Status Select(const Context& context, const Plan& plan, const Inputs& inputs,
                      const Selection& selection) override {
    return RunKernels(context, plan.recipe, [&](Stream& stream) {
      return cuda::Select(context, stream, plan, inputs, selection);
    });
  }

  absl::Status Tally(const Context& context, const Plan& plan, const Inputs& inputs,
                     const std::vector<double>& thresholds, int64_t* counts) override {
    return RunKernels(context, plan.recipe, [&](Stream& stream) {
      return cuda::Tally(context, stream, plan, inputs, thresholds, counts);
    });
  }

  absl::Status Gather(const Context& context, const TensorRef& from, std::byte* dense) override {
    return streams_.Run(&context, [&](Stream& stream) {
      return CopyStrided(context, stream, from, 0, from.layout.count(), dense, /*to_dense=*/true);
    });
  }
  absl::Status Scatter(const Context& context, const std::byte* dense,
                       const TensorRef& to) override {
    return streams_.Run(&context, [&](Stream& stream) {
      return CopyStrided(context.Uncancellable(), stream, to, 0, to.layout.count(),
                         const_cast<std::byte*>(dense), /*to_dense=*/false);
    });
  }
  absl::Status Zero(std::byte* to, int64_t bytes) override {
    return streams_.Run(nullptr, [&](Stream& stream) { return stream.Zero(to, bytes); });
  }
  absl::Status CopyIn(const void* host, int64_t bytes, std::byte* to) override {
    return streams_.Run(nullptr, [&](Stream& stream) {
      return stream.CopyIn(static_cast<const std::byte*>(host), bytes, to);
    });
  }
  absl::Status CopyOut(const Context& context, const TensorRef& from, int64_t first, int64_t count,
                       void* host) override {
    const int64_t bytes = count * SizeOf(from.dtype);
    return streams_.Run(&context, [&](Stream& stream) {
      std::byte* dense = nullptr;
      if (from.layout.IsRowMajor()) {
        dense = from.first() + first * SizeOf(from.dtype);
      } else {
        TENFOLD_ASSIGN_OR_RETURN(dense, stream.Scratch(bytes));
        TENFOLD_RETURN_IF_ERROR(
            CopyStrided(context, stream, from, first, count, dense, /*to_dense=*/true));
      }
      return stream.CopyOut(dense, bytes, static_cast<std::byte*>(host));
    });
  }

 private:
  absl::Status RunKernels(const Context& context, const Recipe& recipe,
                          absl::FunctionRef<absl::Status(Stream&)> enqueue) {
    return streams_.Run(&context, [&](Stream& stream) {
      TENFOLD_RETURN_IF_ERROR(enqueue(stream));
      TENFOLD_RETURN_IF_ERROR(stream.Wait());
      return Report(*stream.faults(), recipe);
    });
  }

  Health health_;
  GpuMemory memory_{health_};
  StreamPool streams_{health_, memory_};
  std::string model_;
};

absl::StatusOr<int> CountGpus() {
  int count = 0;
  const cudaError_t error = cudaGetDeviceCount(&count);
  if (error == cudaSuccess) return count;
  // CUDA's own words for this suggest that there is a driver.
  return absl::NotFoundError(error == cudaErrorInsufficientDriver
                                 ? "the NVIDIA driver is missing, or too old"
                                 : cudaGetErrorString(error));
}

absl::StatusOr<std::unique_ptr<Device>> OpenGpu(int index, std::function<void()> on_failure) {
  auto gpu = std::make_unique<Gpu>(index, std::move(on_failure));
  TENFOLD_RETURN_IF_ERROR(gpu->Open());
  return gpu;
}

}  // namespace

const GpuDriver& Driver() {
  static constexpr GpuDriver kDriver = {CountGpus, OpenGpu};
  return kDriver;
}

}  // namespace tenfold::cuda
