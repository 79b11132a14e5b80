#include "tenfold/core/layout.h"

#include <algorithm>
#include <vector>

#include "tenfold/core/status.h"

namespace tenfold {
namespace {

int64_t LastCell(const Layout& layout) {
  int64_t cell = layout.offset;
  for (int64_t d = 0; d < layout.rank(); ++d) cell += (layout.shape[d] - 1) * layout.strides[d];
  return cell;
}

// Marks the layout's cells, counted from `cell`. False as soon as one is marked already.
bool MarkCells(const Layout& layout, int64_t dim, int64_t cell, std::vector<bool>& marks) {
  if (dim == layout.rank()) {
    if (marks[cell]) return false;
    marks[cell] = true;
    return true;
  }
  for (int64_t i = 0; i < layout.shape[dim]; ++i) {
    if (!MarkCells(layout, dim + 1, cell + i * layout.strides[dim], marks)) return false;
  }
  return true;
}

absl::StatusOr<int64_t> ExistingDim(const Layout& layout, int64_t dim) {
  if (layout.rank() == 0) return Invalid("a 0-dim tensor has no dim ", dim);
  return WrapDim(dim, layout.rank());
}

absl::StatusOr<Dims> InferSize(const Dims& target, const Layout& from) {
  Dims shape = target;
  auto* const unknown = std::ranges::find(shape, -1);
  if (unknown != shape.end()) *unknown = 1;
  TENFOLD_RETURN_IF_ERROR(CheckShape(shape));
  const int64_t known = ElementCount(shape);
  if (unknown != shape.end() && known > 0) *unknown = from.count() / known;
  if (ElementCount(shape) != from.count() || (unknown != shape.end() && known == 0)) {
    return Invalid("cannot reshape ", ToString(from.shape), " to ", ToString(target));
  }
  return shape;
}

}  // namespace

Layout Layout::RowMajor(const Dims& shape) {
  Layout layout{shape, Dims(shape.size())};
  int64_t stride = 1;
  for (size_t d = shape.size(); d-- > 0;) {
    layout.strides[d] = stride;
    stride *= std::max<int64_t>(shape[d], 1);
  }
  return layout;
}

Layout Layout::ColumnMajor(const Dims& shape) {
  const Dims reversed = RowMajor(Dims(shape.rbegin(), shape.rend())).strides;
  return {shape, Dims(reversed.rbegin(), reversed.rend())};
}

bool Layout::IsRowMajor() const {
  int64_t stride = 1;
  for (size_t d = shape.size(); d-- > 0; stride *= shape[d]) {
    if (shape[d] > 1 && strides[d] != stride) return count() == 0;
  }
  return true;
}

absl::Status Layout::CheckFits(int64_t storage_count) const {
  TENFOLD_RETURN_IF_ERROR(CheckShape(shape));
  const auto refuse = [&](const auto&... why) {
    return Invalid("a view of shape ", ToString(shape), ", strides ", ToString(strides),
                   " and offset ", offset, why...);
  };
  if (strides.size() != shape.size()) return refuse(" needs one stride per dim");
  if (offset < 0) return refuse(" has a negative offset");
  __int128 last = offset;
  for (int64_t d = 0; d < rank(); ++d) {
    if (strides[d] < 0) return refuse(" has a negative stride");
    last += static_cast<__int128>(std::max<int64_t>(shape[d] - 1, 0)) * strides[d];
  }
  if (last >= (count() > 0 ? storage_count : 2 * kMaxElements)) {
    return refuse(" leaves its storage of ", storage_count, " elements");
  }
  return absl::OkStatus();
}

absl::StatusOr<Layout> Layout::Slice(int64_t dim, int64_t start, int64_t stop, int64_t step) const {
  TENFOLD_ASSIGN_OR_RETURN(dim, ExistingDim(*this, dim));
  if (step < 1) return Invalid("a slice's step must be positive, not ", step);
  const int64_t size = shape[dim];
  const auto clamp = [&](int64_t i) { return std::clamp<int64_t>(i < 0 ? i + size : i, 0, size); };
  const int64_t length = clamp(stop) - clamp(start);
  Layout view = *this;
  view.shape[dim] = length > 0 ? (length - 1) / step + 1 : 0;
  if (length > 0) view.offset += clamp(start) * strides[dim];
  if (view.shape[dim] > 1) view.strides[dim] *= step;
  return view;
}

absl::StatusOr<Layout> Layout::Select(int64_t dim, int64_t index) const {
  TENFOLD_ASSIGN_OR_RETURN(dim, ExistingDim(*this, dim));
  if (index < -shape[dim] || index >= shape[dim]) {
    return Invalid("index ", index, " is out of range for dim ", dim, " of ", ToString(shape));
  }
  Layout view = *this;
  view.offset += (index < 0 ? index + shape[dim] : index) * strides[dim];
  view.shape.erase(view.shape.begin() + dim);
  view.strides.erase(view.strides.begin() + dim);
  return view;
}

absl::StatusOr<Layout> Layout::Permute(const Dims& order) const {
  const auto refuse = [&] {
    return Invalid(ToString(order), " is not a permutation of the dims of ", ToString(shape));
  };
  if (order.size() != shape.size()) return refuse();
  Layout view{{}, {}, offset};
  std::vector<bool> taken(order.size());
  for (const int64_t given : order) {
    TENFOLD_ASSIGN_OR_RETURN(const int64_t dim, WrapDim(given, rank()));
    if (taken[dim]) return refuse();
    taken[dim] = true;
    view.shape.push_back(shape[dim]);
    view.strides.push_back(strides[dim]);
  }
  return view;
}

absl::StatusOr<Layout> Layout::Expand(const Dims& target) const {
  const auto refuse = [&] {
    return Invalid("shape ", ToString(shape), " does not broadcast to ", ToString(target));
  };
  if (target.size() < shape.size()) return refuse();
  const size_t added = target.size() - shape.size();
  Layout view{target, Dims(target.size(), 0), offset};
  for (size_t d = 0; d < shape.size(); ++d) {
    if (target[added + d] == -1 || target[added + d] == shape[d]) {
      view.shape[added + d] = shape[d];
      view.strides[added + d] = strides[d];
    } else if (shape[d] != 1) {
      return refuse();
    }
  }
  TENFOLD_RETURN_IF_ERROR(CheckShape(view.shape));
  return view;
}

absl::StatusOr<Layout> Layout::Reshape(const Dims& target) const {
  TENFOLD_ASSIGN_OR_RETURN(const Dims sizes, InferSize(target, *this));
  Layout view = RowMajor(sizes);
  view.offset = offset;
  if (count() == 0) return view;
  // From the back, each new dim takes its size out of a run of evenly spaced elements.
  int64_t next = rank() - 1;
  int64_t run = 1;
  int64_t stride = 1;
  for (int64_t d = view.rank() - 1; d >= 0; --d) {
    for (; run % sizes[d] != 0; run *= shape[next--]) {
      if (shape[next] == 1) continue;
      if (run == 1) stride = strides[next];
      if (strides[next] != stride * run) {
        return absl::FailedPreconditionError(
            absl::StrCat("shape ", ToString(shape), " with strides ", ToString(strides),
                         " has no view of shape ", ToString(sizes)));
      }
    }
    view.strides[d] = stride;
    stride *= sizes[d];
    run /= sizes[d];
  }
  return view;
}

bool OverlapsItself(const Layout& layout) {
  if (layout.count() == 0) return false;
  std::vector<std::pair<int64_t, int64_t>> by_stride;
  for (int64_t d = 0; d < layout.rank(); ++d) {
    if (layout.shape[d] > 1) by_stride.emplace_back(layout.strides[d], layout.shape[d]);
  }
  std::sort(by_stride.begin(), by_stride.end());
  int64_t reach = 0;
  bool nested = true;
  for (const auto& [stride, size] : by_stride) {
    nested = nested && stride > reach;
    reach += stride * (size - 1);
  }
  if (nested) return false;
  std::vector<bool> marks(reach + 1);
  return !MarkCells(layout, 0, 0, marks);
}

bool Overlap(const Layout& a, const Layout& b) {
  if (a.count() == 0 || b.count() == 0) return false;
  if (LastCell(a) < b.offset || LastCell(b) < a.offset) return false;
  const int64_t first = std::min(a.offset, b.offset);
  std::vector<bool> marks(std::max(LastCell(a), LastCell(b)) - first + 1);
  return !MarkCells(a, 0, a.offset - first, marks) || !MarkCells(b, 0, b.offset - first, marks);
}

}  // namespace tenfold
