#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "tenfold/core/shape.h"

namespace tenfold {

// Where a tensor's elements lie in its storage. Strides and offset count elements, and are never
// negative. The methods that make views follow PyTorch's.
struct Layout {
  Dims shape;
  Dims strides;
  int64_t offset = 0;

  static Layout RowMajor(const Dims& shape);
  static Layout ColumnMajor(const Dims& shape);

  int64_t rank() const { return static_cast<int64_t>(shape.size()); }
  int64_t count() const { return ElementCount(shape); }
  bool IsRowMajor() const;

  // Refuses a malformed layout, or one that reaches past `storage_count` elements.
  absl::Status CheckFits(int64_t storage_count) const;

  // Python's start:stop:step. Negative bounds count from the end, and bounds are clamped.
  absl::StatusOr<Layout> Slice(int64_t dim, int64_t start, int64_t stop, int64_t step = 1) const;
  absl::StatusOr<Layout> Select(int64_t dim, int64_t index) const;
  absl::StatusOr<Layout> Permute(const Dims& order) const;
  // Broadcasts to `target`, in which -1 keeps a size.
  absl::StatusOr<Layout> Expand(const Dims& target) const;
  // One size may be -1. FAILED_PRECONDITION if no strides describe the result.
  absl::StatusOr<Layout> Reshape(const Dims& target) const;

  bool operator==(const Layout&) const = default;
};

// Whether two of the layout's indices share a cell, and whether two layouts over one storage do.
// Both are exact. They take time linear in the elements only where the strides interleave.
bool OverlapsItself(const Layout& layout);
bool Overlap(const Layout& a, const Layout& b);

}  // namespace tenfold
