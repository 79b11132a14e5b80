#include "tenfold/server/engine/self_test.h"

#include <algorithm>
#include <cmath>

#include "tenfold/core/host_tensor.h"
#include "tenfold/core/status.h"
#include "tenfold/server/engine/engine.h"
#include "tenfold/server/engine/transfer.h"

namespace tenfold::server {
namespace {

struct Answer {
  std::string name;
  std::vector<double> values;
};

absl::StatusOr<std::vector<Answer>> Answers(const Context& context, Device& device,
                                            const HostTensor& input, const Reduction& reduction) {
  TENFOLD_ASSIGN_OR_RETURN(const Tensor x, AllocateTensor(context, device, input.type));
  TENFOLD_RETURN_IF_ERROR(device.CopyIn(input.bytes.data(), input.type.bytes(), x.first()));
  const Arguments arguments{{}, x};
  TENFOLD_ASSIGN_OR_RETURN(Reduced reduced, Reduce(context, {reduction, arguments}));
  TENFOLD_ASSIGN_OR_RETURN(Tensor gradient, Backward(context, {reduction, arguments}, {}, {}));
  reduced.results.push_back({"the gradient", std::move(gradient)});
  std::vector<Answer> answers;
  for (const auto& [name, tensor] : reduced.results) {
    HostTensor host{tensor.type()};
    TENFOLD_RETURN_IF_ERROR(ChunkReader(context, tensor).Next(host.type.bytes(), host.bytes));
    answers.push_back({name, host.As<double>()});
  }
  return answers;
}

absl::Status Compare(const Answer& expected, const Answer& found, const HostTensor& input) {
  for (size_t i = 0; i < expected.values.size(); ++i) {
    const double want = expected.values[i];
    if (std::abs(found.values[i] - want) <= 1e-5 * std::max(1.0, std::abs(want))) continue;
    return absl::InternalError(absl::StrCat("its self-test gives ", found.values[i], " in ",
                                            found.name, " of ", ToString(input.type),
                                            ", where the CPU gives ", want));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status SelfTest(const Context& context, Device& cpu, Device& gpu) {
  const std::vector<std::pair<Dims, int64_t>> patterns = {
      {{2, 20004}, 1}, {{301, 70}, 0}, {{99, 8}, 1}, {{1001, 3}, 0}};
  for (const auto& [shape, dim] : patterns) {
    std::vector<float> values(ElementCount(shape));
    for (size_t i = 0; i < values.size(); ++i)
      values[i] = static_cast<float>(i * 37 % 101) / 50 - 1;
    const HostTensor input = HostTensor::Of(shape, values);
    const Reduction reduction{{{"sum"}, {"var"}, {"amin"}, {"max"}, {"logsumexp"}, {"median"}},
                              {dim}};
    TENFOLD_ASSIGN_OR_RETURN(const auto expected, Answers(context, cpu, input, reduction));
    TENFOLD_ASSIGN_OR_RETURN(const auto found, Answers(context, gpu, input, reduction));
    for (size_t i = 0; i < expected.size(); ++i) {
      TENFOLD_RETURN_IF_ERROR(Compare(expected[i], found[i], input));
    }
  }
  return absl::OkStatus();
}

}  // namespace tenfold::server
