#include "tenfold/kernels/cpu/transformer.h"

#include <cstring>

#include "tenfold/core/status.h"
#include "tenfold/kernels/plan/faults.h"

namespace tenfold::cpu {
namespace {

// The narrowest dtype of a tile that holds every value of `dtype`.
DType WorkingDType(DType dtype) {
  if (!IsFloating(dtype)) return IsSignedInteger(dtype) ? DType::kInt64 : DType::kUInt64;
  return dtype == DType::kFloat64 ? dtype : DType::kFloat32;
}

Element ElementOf(DType working) {
  if (!IsFloating(working)) return Element::kInt64;
  return working == DType::kFloat32 ? Element::kFloat32 : Element::kFloat64;
}

}  // namespace

Transformer::Transformer(const Signature& signature, const Movers& movers, int64_t capacity,
                         Scratch& scratch)
    : signature_(signature),
      movers_(movers),
      rounds_(Rounds(signature)),
      active_(rounds_ || signature.subtracts || signature.abs),
      work_(active_ ? scratch.Take(capacity) : nullptr),
      cast_(rounds_ ? scratch.Take(capacity) : nullptr),
      signs_(signature.abs ? scratch.Take(capacity) : nullptr) {}

absl::StatusOr<Dense> Transformer::Read(const Stage& stage, const Region& region, Dense input,
                                        const Minus& minus, const std::byte* mask, DType wanted,
                                        std::byte* buffer) {
  if (!active_) return stage.Read(region, input, signature_.input, wanted, buffer);
  const int64_t count = region.count();
  DType dtype = signature_.subtracts ? DType::kFloat64 : WorkingDType(signature_.input);
  const ElementMovers& movers = movers_.For(ElementOf(dtype));
  const std::byte* values = work_;
  if (signature_.subtracts) {
    const DType given = SubtractedAs(signature_.input);
    const Dense x = stage.Read(region, input, signature_.input, given, buffer);
    movers_.subtract[given == dtype][minus.dtype == dtype](x.data, x.ahead, minus.dense.data,
                                                           minus.dense.ahead, count, work_);
  } else {
    values = stage.Read(region, input, signature_.input, dtype, work_).data;
  }
  if (signature_.abs && dtype != DType::kUInt64) {
    if (dtype == DType::kFloat64 && wanted == DType::kFloat32) {
      movers_.narrow_signs(values, count, signs_);
    } else if (IsFloating(dtype) && IsFloating(wanted)) {
      movers_.ConverterFor(dtype, wanted)(values, count, 0, signs_);
    }
    movers.magnitudes(values, count, work_);
    values = work_;
    dtype = IsFloating(dtype) ? dtype : DType::kUInt64;
  }
  if (rounds_) {
    TENFOLD_RETURN_IF_ERROR(Cast(values, dtype, count, mask));
    values = cast_;
    dtype = signature_.cast.value_or(dtype);
  }
  if (dtype == wanted) return Dense{values};
  movers_.ConverterFor(dtype, wanted)(values, count, 0, buffer);
  return Dense{buffer};
}

absl::Status Transformer::Cast(const std::byte* values, DType dtype, int64_t count,
                               const std::byte* mask) {
  const DType target = signature_.cast.value_or(dtype);
  const Converter convert = movers_.ConverterFor(dtype, target);
  const int64_t bytes = SizeOf(dtype);
  if (convert(values, count, 0, cast_)) return absl::OkStatus();
  if (mask != nullptr) {
    // What the mask leaves out need not fit.
    std::memmove(work_, values, count * bytes);
    for (int64_t i = 0; i < count; ++i) {
      if (mask[i] == std::byte{0}) std::memset(work_ + i * bytes, 0, bytes);
    }
    values = work_;
    if (convert(values, count, 0, cast_)) return absl::OkStatus();
  }
  while (convert(values, 1, 0, cast_)) values += bytes;
  return ElementDoesNotFit(values, dtype, target);
}

}  // namespace tenfold::cpu
