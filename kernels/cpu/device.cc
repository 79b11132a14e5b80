#include "tenfold/kernels/cpu/device.h"

#include <algorithm>
#include <cstring>

#include "hwy/targets.h"
#include "tenfold/kernels/cpu/copy.h"
#include "tenfold/kernels/cpu/kernel_table.h"
#include "tenfold/kernels/cpu/order/select.h"
#include "tenfold/kernels/cpu/reduce.h"
#include "tenfold/kernels/cpu/tally.h"

namespace tenfold::cpu {
namespace {

// Calls `copy(first element, count, first byte)` for each piece of a tensor.
template <class Copy>
absl::Status InPieces(const Context& context, const TensorRef& tensor, Copy copy) {
  constexpr int64_t kPieceElements = 1 << 17;
  const int64_t count = tensor.layout.count();
  return context.ForEachPiece(CeilDiv(count, kPieceElements), [&](int64_t piece) {
    const int64_t first = piece * kPieceElements;
    copy(first, std::min(kPieceElements, count - first), first * SizeOf(tensor.dtype));
    return absl::OkStatus();
  });
}

class Cpu final : public Device {
 public:
  explicit Cpu(Allocator& allocator) : allocator_(allocator) {}

  const std::string& name() const override { return name_; }
  std::string model() const override { return BestMovers().target; }
  Memory& memory() override { return allocator_; }

  int64_t StateBytes(const Recipe& recipe) const override { return cpu::StateBytes(recipe); }

  absl::Status Fold(const Context& context, const Plan& plan, const Inputs& inputs,
                    const Outputs& outputs) override {
    return cpu::Reduce(context, plan, inputs, outputs);
  }
  absl::Status Join(const Context& context, const Recipe& recipe, int64_t result_count,
                    std::span<const std::byte* const> parts, const Outputs& outputs) override {
    return cpu::Merge(context, recipe, result_count, parts, outputs);
  }
  absl::Status Differentiate(const Context& context, const Plan& plan, const Inputs& inputs,
                             const std::byte* states, std::span<const Incoming> incoming,
                             std::byte* gradient) override {
    return cpu::Backward(context, plan, inputs, states, incoming, gradient);
  }
  absl::Status Select(const Context& context, const Plan& plan, const Inputs& inputs,
                      const Selection& selection) override {
    return cpu::Select(OrderTask(context, plan, inputs, selection));
  }

  absl::Status Tally(const Context& context, const Plan& plan, const Inputs& inputs,
                     const std::vector<double>& thresholds, int64_t* counts) override {
    return cpu::Tally(context, plan, inputs, thresholds, counts);
  }

  absl::Status Gather(const Context& context, const TensorRef& from, std::byte* dense) override {
    return InPieces(context, from, [&](int64_t first, int64_t count, int64_t byte) {
      ReadElements(from, first, count, dense + byte);
    });
  }
  absl::Status Scatter(const Context& context, const std::byte* dense,
                       const TensorRef& to) override {
    return InPieces(context.Uncancellable(), to, [&](int64_t first, int64_t count, int64_t byte) {
      WriteElements(dense + byte, first, count, to);
    });
  }
  absl::Status Zero(std::byte* to, int64_t bytes) override {
    std::memset(to, 0, bytes);
    return absl::OkStatus();
  }
  absl::Status CopyIn(const void* host, int64_t bytes, std::byte* to) override {
    std::memcpy(to, host, bytes);
    return absl::OkStatus();
  }
  absl::Status CopyOut(const Context& /*context*/, const TensorRef& from, int64_t first,
                       int64_t count, void* host) override {
    ReadElements(from, first, count, static_cast<std::byte*>(host));
    return absl::OkStatus();
  }

 private:
  const std::string name_ = "cpu";
  Allocator& allocator_;
};

}  // namespace

std::unique_ptr<Device> MakeDevice(Allocator& allocator) {
  return std::make_unique<Cpu>(allocator);
}

void AvoidAvx512() { hwy::DisableTargets(HWY_AVX2 - 1); }

}  // namespace tenfold::cpu
