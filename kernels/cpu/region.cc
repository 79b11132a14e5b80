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
#pragma GCC unroll 4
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
void GatherMatrix(Dim rows, Dim columns, const Word* from, int64_t ahead, Word* to) {
  if (rows.size > 1 && rows.stride == 1 && columns.stride > 1) {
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
      Prefetch<1>(from, ahead);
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
  ForEachCell(rows, columns, [&](int64_t cell, int64_t dense) {
    Prefetch<1>(from + cell, ahead);
    to[dense] = from[cell];
  });
}

// For matrices too small to repay a call each: one cell of all of them at a time.
template <class Word>
void GatherStack(Dim layers, Dim rows, Dim columns, const Word* from, int64_t ahead, Word* to) {
  const int64_t cells = rows.size * columns.size;
  ForEachCell(rows, columns, [&](int64_t cell, int64_t dense) {
    for (int64_t i = 0; i < layers.size; ++i) {
      Prefetch<1>(from + i * layers.stride + cell, ahead);
      to[i * cells + dense] = from[i * layers.stride + cell];
    }
  });
}

template <class Visit>
void WithWord(int64_t bytes, Visit visit) {
  if (bytes == 1) return visit(uint8_t());
  if (bytes == 2) return visit(uint16_t());
  if (bytes == 4) return visit(uint32_t());
  visit(uint64_t());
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

void Region::Gather(const std::byte* tensor, int64_t element_bytes, std::byte* dense,
                    int64_t ahead) const {
  constexpr int64_t kSmallMatrix = 16;
  const Dim layers = FromEnd(3);
  const Dim rows = FromEnd(2);
  const Dim columns = FromEnd(1);
  const bool stacks = rows.size * columns.size < std::min(kSmallMatrix, layers.size);
  WithWord(element_bytes, [&]<class Word>(Word) {
    auto visit = [&](int64_t offset, int64_t at) {
      const Word* const from = reinterpret_cast<const Word*>(tensor) + offset;
      Word* const to = reinterpret_cast<Word*>(dense) + at;
      if (stacks) return GatherStack(layers, rows, columns, from, ahead, to);
      GatherMatrix(rows, columns, from, ahead, to);
    };
    Walk(0, rank_ - (stacks ? 3 : 2), 0, 0, count_, visit);
  });
}

void Region::Scatter(const std::byte* dense, int64_t element_bytes, std::byte* tensor) const {
  WithWord(element_bytes, [&]<class Word>(Word) {
    auto visit = [&](int64_t offset, int64_t at) {
      ScatterMatrix(FromEnd(2), FromEnd(1), reinterpret_cast<const Word*>(dense) + at,
                    reinterpret_cast<Word*>(tensor) + offset);
    };
    Walk(0, rank_ - 2, 0, 0, count_, visit);
  });
}

}  // namespace tenfold::cpu
