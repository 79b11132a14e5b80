#include "tenfold/kernels/cpu/stage.h"

namespace tenfold::cpu {
namespace {

// From this length on, a run repays a call of its own.
constexpr int64_t kLongRun = 64;

}  // namespace

Dense Stage::Read(const Region& region, Dense tensor, DType stored, DType wanted,
                  std::byte* buffer) const {
  if (stored == wanted && region.contiguous()) return tensor;
  const Converter convert = movers_.ConverterFor(stored, wanted);
  const int64_t run = region.run();
  if (convert != nullptr && (run >= kLongRun || region.contiguous())) {
    region.ForEachRun([&](int64_t offset, int64_t dense) {
      convert(tensor.data + offset * SizeOf(stored), run, tensor.ahead,
              buffer + dense * SizeOf(wanted));
    });
  } else if (stored == wanted) {
    region.Gather(tensor.data, SizeOf(stored), buffer, tensor.ahead);
  } else {
    region.Gather(tensor.data, SizeOf(stored), raw_, tensor.ahead);
    movers_.ConverterFor(stored, wanted)(raw_, region.count(), 0, buffer);
  }
  return {buffer};
}

bool Stage::Write(const std::byte* dense, DType given, const Region& region, DType stored,
                  bool stream, std::byte* tensor) const {
  const int64_t bytes = SizeOf(stored);
  stream = stream && region.run() >= kLongRun;
  if (given != stored) {
    const Converter convert = movers_.ConverterFor(given, stored);
    if (region.contiguous() && !stream) return convert(dense, region.count(), 0, tensor);
    if (!convert(dense, region.count(), 0, raw_)) return false;
    dense = raw_;
  }
  if (stream) {
    const int64_t run_bytes = region.run() * bytes;
    region.ForEachRun([&](int64_t offset, int64_t at) {
      movers_.stream(dense + at * bytes, run_bytes, tensor + offset * bytes);
    });
  } else {
    region.Scatter(dense, bytes, tensor);
  }
  return true;
}

}  // namespace tenfold::cpu
