#include "tenfold/kernels/cpu/region.h"

#include <algorithm>
#include <cstring>

#include "tenfold/kernels/cpu/kernel_table.h"
#include "tenfold/kernels/cpu/simd/prefetch.h"

namespace tenfold::cpu {
namespace {

using Dim = Region::Dim;

// Calls `visit(offset in the tensor, offset in the dense copy)` with the longer dim innermost.
template <class Visit>
void ForEachCell(Dim rows, Dim columns, Visit visit) {
  if (columns.size >= std::min<int64_t>(rows.size, 8)) {
    for (int64_t r = 0; r < rows.size; ++r) {
      for (int64_t c = 0; c < columns.size; ++c) {
        visit(r * rows.stride + c * columns.stride, r * columns.size + c);
      }
    }
    return;
  }
  for (int64_t c = 0; c < columns.size; ++c) {
    for (int64_t r = 0; r < rows.size; ++r) {
      visit(r * rows.stride + c * columns.stride, r * columns.size + c);
    }
  }
}

// For elements or matrices too narrow for the movers' transposition: four by four at a time.
template <class Word>
void GatherTransposed(int64_t rows, Dim columns, const Word* from, Word* to) {
  using Quad [[gnu::vector_size(4 * sizeof(Word))]] = Word;
  constexpr int64_t kLeadBytes = 192;
  for (int64_t next = 0; next < columns.size; next += 4) {
    // At an edge, the last four overlap the four before them.
    const int64_t c = std::min(next, columns.size - 4);
    for (int64_t below = 0; below < rows; below += 4) {
      const int64_t r = std::min(below, rows - 4);
      Quad in[4];
#pragma GCC unroll 4
      for (int k = 0; k < 4; ++k) {
        const Word* run = from + (c + k) * columns.stride + r;
        Prefetch<1>(run, kLeadBytes);
        std::memcpy(&in[k], run, sizeof(Quad));
      }
      const Quad low[2] = {__builtin_shufflevector(in[0], in[1], 0, 4, 1, 5),
                           __builtin_shufflevector(in[2], in[3], 0, 4, 1, 5)};
      const Quad high[2] = {__builtin_shufflevector(in[0], in[1], 2, 6, 3, 7),
                            __builtin_shufflevector(in[2], in[3], 2, 6, 3, 7)};
      const Quad out[4] = {__builtin_shufflevector(low[0], low[1], 0, 1, 4, 5),
                           __builtin_shufflevector(low[0], low[1], 2, 3, 6, 7),
                           __builtin_shufflevector(high[0], high[1], 0, 1, 4, 5),
                           __builtin_shufflevector(high[0], high[1], 2, 3, 6, 7)};
#pragma GCC unroll 4
      for (int k = 0; k < 4; ++k)
        std::memcpy(to + (r + k) * columns.size + c, &out[k], sizeof(Quad));
    }
  }
}

template <class Word>
void GatherMatrix(Dim rows, Dim columns, const Word* from, Word* to) {
  if (rows.stride == 1 && columns.stride > 1) {
    if (const Movers& movers = BestMovers(); sizeof(Word) >= 4 && columns.size >= movers.lanes) {
      return movers.For(sizeof(Word) == 4 ? Element::kFloat32 : Element::kInt64)
          .transpose_matrix(reinterpret_cast<const std::byte*>(from), columns.size, rows.size,
                            columns.stride, reinterpret_cast<std::byte*>(to));
    }
    if (std::min(rows.size, columns.size) >= 4)
      return GatherTransposed(rows.size, columns, from, to);
  }
  if (columns.stride <= 1) {
    // Rows go in whole chunks, spilling into the next row, for as long as there is room to spill.
    constexpr int64_t kChunk = 32 / sizeof(Word);
    const int64_t whole = std::max<int64_t>(0, rows.size - (kChunk - 1) / columns.size - 1);
    for (int64_t r = 0; r < whole; ++r, from += rows.stride, to += columns.size) {
      const Word first = *from;
      for (int64_t c = 0; c < columns.size; c += kChunk) {
        if (columns.stride == 1) {
          std::memcpy(to + c, from + c, kChunk * sizeof(Word));
        } else {
          for (int64_t k = 0; k < kChunk; ++k) to[c + k] = first;
        }
      }
    }
    for (int64_t r = whole; r < rows.size; ++r, from += rows.stride, to += columns.size) {
      if (columns.stride == 1) {
        std::copy_n(from, columns.size, to);
      } else {
        std::fill_n(to, columns.size, *from);
      }
    }
    return;
  }
  ForEachCell(rows, columns, [&](int64_t cell, int64_t dense) { to[dense] = from[cell]; });
}

template <class Word>
void ScatterMatrix(Dim rows, Dim columns, const Word* from, Word* to) {
  if (columns.stride == 1 && columns.size >= 8) {
    for (int64_t r = 0; r < rows.size; ++r) {
      std::copy_n(from + r * columns.size, columns.size, to + r * rows.stride);
    }
    return;
  }
  ForEachCell(rows, columns, [&](int64_t cell, int64_t dense) { to[cell] = from[dense]; });
}

}  // namespace

template <class Copy>
void Region::ForEachMatrix(int64_t element_bytes, Copy copy) const {
  const Dim columns = rank_ >= 1 ? dims_[rank_ - 1] : Dim{1, 1};
  const Dim rows = rank_ >= 2 ? dims_[rank_ - 2] : Dim{1, 0};
  auto visit = [&](int64_t offset, int64_t dense) {
    if (element_bytes == 1) return copy(uint8_t(), rows, columns, offset, dense);
    if (element_bytes == 2) return copy(uint16_t(), rows, columns, offset, dense);
    if (element_bytes == 4) return copy(uint32_t(), rows, columns, offset, dense);
    copy(uint64_t(), rows, columns, offset, dense);
  };
  Walk(0, rank_ - 2, 0, 0, count_, visit);
}

void Region::Gather(const std::byte* tensor, int64_t element_bytes, std::byte* dense) const {
  ForEachMatrix(element_bytes,
                [&]<class Word>(Word, Dim rows, Dim columns, int64_t from, int64_t to) {
                  GatherMatrix(rows, columns, reinterpret_cast<const Word*>(tensor) + from,
                               reinterpret_cast<Word*>(dense) + to);
                });
}

void Region::Scatter(const std::byte* dense, int64_t element_bytes, std::byte* tensor) const {
  ForEachMatrix(element_bytes,
                [&]<class Word>(Word, Dim rows, Dim columns, int64_t to, int64_t from) {
                  ScatterMatrix(rows, columns, reinterpret_cast<const Word*>(dense) + from,
                                reinterpret_cast<Word*>(tensor) + to);
                });
}

}  // namespace tenfold::cpu
