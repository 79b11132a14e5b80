#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "tenfold/core/shape.h"

namespace tenfold::cpu {

// A box of a strided tensor, in the order in which a dense copy of it would hold the elements.
class Region {
 public:
  // Adds the next inner dim. Dims that continue one another become one.
  void Append(int64_t size, int64_t stride) {
    if (size == 1) return;
    count_ *= size;
    if (rank_ > 0 && dims_[rank_ - 1].stride == size * stride) {
      dims_[rank_ - 1] = {dims_[rank_ - 1].size * size, stride};
    } else {
      dims_[rank_++] = {size, stride};
    }
  }

  int64_t count() const { return count_; }
  // How many elements at a time are adjacent in memory.
  int64_t run() const {
    return rank_ > 0 && dims_[rank_ - 1].stride == 1 ? dims_[rank_ - 1].size : 1;
  }
  bool contiguous() const { return run() == count_; }

  // Calls `visit(offset in the tensor, offset in the dense copy)` for each run.
  template <class Visit>
  void ForEachRun(Visit visit) const {
    Walk(0, run() > 1 ? rank_ - 1 : rank_, 0, 0, count_, visit);
  }

  // Copy between the box that starts at `tensor` and its dense copy. Gather may read the padding,
  // and prefetches `ahead` bytes after what it reads.
  void Gather(const std::byte* tensor, int64_t element_bytes, std::byte* dense,
              int64_t ahead = 0) const;
  void Scatter(const std::byte* dense, int64_t element_bytes, std::byte* tensor) const;

  struct Dim {
    int64_t size;
    int64_t stride;
  };

 private:
  template <class Visit>
  void Walk(int dim, int end, int64_t offset, int64_t dense, int64_t count, Visit& visit) const {
    if (dim >= end) return visit(offset, dense);
    count /= dims_[dim].size;
    for (int64_t i = 0; i < dims_[dim].size; ++i, offset += dims_[dim].stride, dense += count) {
      if (dim + 1 == end) {
        visit(offset, dense);
      } else {
        Walk(dim + 1, end, offset, dense, count, visit);
      }
    }
  }

  Dim FromEnd(int place) const { return rank_ >= place ? dims_[rank_ - place] : Dim{1, 1}; }

  int rank_ = 0;
  int64_t count_ = 1;
  std::array<Dim, kMaxRank> dims_;  // Left unset: a region is made for every tile.
};

}  // namespace tenfold::cpu
