#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "tenfold/kernels/plan/plan.h"
#include "tenfold/kernels/runtime/allocator.h"

namespace tenfold::test {

// 64 bits of precision and 15 of exponent: holds every element, and float64's sums and squares.
using Exact = long double;

Allocator& TestAllocator();

// A tensor that shares its storage with its copies.
struct Array {
  std::shared_ptr<Buffer> storage;
  int64_t storage_bytes;
  TensorRef ref;

  // Storage for `layout`, full of bytes that read as NaN.
  Array(DType dtype, const Layout& layout);
  Array(DType dtype, const Dims& shape) : Array(dtype, Layout::RowMajor(shape)) {}

  const Dims& shape() const { return ref.layout.shape; }
  Array View(const Layout& layout) const;
  // Elements are in row-major order.
  std::vector<Exact> Values() const;
  Array Fill(const std::function<Exact(int64_t)>& value) const;
};

Array Vector(DType dtype, const std::vector<Exact>& values);

// An operand's element for each element of `shape`, or `otherwise` where there is no operand.
std::vector<Exact> Expanded(const std::optional<Array>& operand, const Dims& shape,
                            Exact otherwise);

// The nearest value of a floating dtype; for others, the value without its fraction.
Exact RoundTo(DType dtype, Exact value);

// Steps a row-major index to the next one.
void Advance(Dims& index, const Dims& shape);

}  // namespace tenfold::test
