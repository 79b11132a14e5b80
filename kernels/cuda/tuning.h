#pragma once

#include <cstdint>

// Every number that shapes a launch. None depends on the GPU at hand, so neither do the bits of a
// result. They follow from an H100's data sheet; none has been measured on one.
namespace tenfold::cuda {

inline constexpr int kWarp = 32;
inline constexpr int kBlockThreads = 256;
// A thread reads this much before it does any arithmetic. Memory at 3 TB/s and 700 ns needs 16 KiB
// in flight per multiprocessor, which one block then has.
inline constexpr int kTileBytes = 64;
// Elements per load where they are aligned: 16 bytes of float32.
inline constexpr int kQuad = 4;
// Eight for each of 132 multiprocessors, so that the last wave of blocks is a small share.
inline constexpr int64_t kEnoughBlocks = 1056;
// A merge between threads costs about as much as a tile, so a thread takes at least this many...
inline constexpr int64_t kLeastTiles = 4;
// ...and at most this many, so that a launch can be short.
inline constexpr int64_t kMostTiles = 1 << 14;
// Cancellation is noticed between launches; this many elements take about 10 ms.
inline constexpr int64_t kLaunchElements = int64_t{1} << 33;
// Each of a stream's two pinned buffers. A chunk on the wire takes turns in them.
inline constexpr int64_t kStagingBytes = 256 << 10;

// Order statistics. One thread sorts a slice this short by insertion.
inline constexpr int kLongestShortSlice = 32;
// A block takes a piece of a slice, and counts in 32 bits.
inline constexpr int64_t kLeastPiece = 1 << 14;
inline constexpr int64_t kLongestPiece = 1 << 24;
// With 11 bits a pass, clearing and scanning the bins would outweigh a slice of a few hundred keys.
inline constexpr int kRadixBits = 8;
// Their bins take 16 KiB of shared memory. Past kMostSelected, sorting is quicker.
inline constexpr int kPicksPerLaunch = 8;
inline constexpr int kMostSelected = 32;
// A block counts a histogram of this many slots in 16 KiB of shared memory.
inline constexpr int kSharedSlots = 4096;
// The scratch memory of a batch of slices, which is at least one.
inline constexpr int64_t kBatchBytes = 32 << 20;
inline constexpr int64_t kSortBytes = 1 << 30;

}  // namespace tenfold::cuda
