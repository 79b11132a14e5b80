#pragma once

// Moves states between the threads of a block, and to and from memory.

#include "tenfold/kernels/cuda/device_code/walk.cuh"

namespace tenfold::cuda {

template <class State>
inline constexpr int kFields = sizeof(State) / sizeof(uint64_t);

template <class State>
struct Words {
  uint64_t at[kFields<State>];

  TENFOLD_OP static Words Of(const State& state) {
    Words words;
    std::memcpy(words.at, &state, sizeof(state));
    return words;
  }
  TENFOLD_OP State AsState() const {
    State state;
    std::memcpy(&state, at, sizeof(state));
    return state;
  }
};

// A state's fields are `pitch` words apart.
template <class State>
TENFOLD_OP State ReadState(const uint64_t* first, int64_t pitch) {
  Words<State> words;
#pragma unroll
  for (int f = 0; f < kFields<State>; ++f) words.at[f] = first[f * pitch];
  return words.AsState();
}

template <class State>
TENFOLD_OP void WriteState(const State& state, uint64_t* first, int64_t pitch) {
  const auto words = Words<State>::Of(state);
#pragma unroll
  for (int f = 0; f < kFields<State>; ++f) first[f * pitch] = words.at[f];
}

inline constexpr int kMostFields = kFields<Moments<double>::State>;

TENFOLD_OP uint64_t* SharedStates() {
  __shared__ uint64_t words[kMostFields * kBlockThreads];
  return words;
}

// The state of the block's thread `source`. All threads call it, with the same `in_warp`.
template <class State>
TENFOLD_OP State StateOfThread(const State& own, unsigned source, bool in_warp) {
  static_assert(kFields<State> <= kMostFields);
  if (in_warp) {
    auto words = Words<State>::Of(own);
#pragma unroll
    for (uint64_t& word : words.at) word = __shfl_sync(~0U, word, static_cast<int>(source % kWarp));
    return words.AsState();
  }
  WriteState(own, SharedStates() + threadIdx.x, kBlockThreads);
  __syncthreads();
  const auto theirs = ReadState<State>(SharedStates() + source % kBlockThreads, kBlockThreads);
  __syncthreads();
  return theirs;
}

TENFOLD_OP int LanePitch(const Team& team) { return team.along ? 1 : team.width; }

// Merges the states of a result's lanes into that of its first, as a fixed tree.
template <class Source>
TENFOLD_OP void MergeLanes(typename Source::State& state, const Team& team, const Seat& seat,
                           const FoldParams& params) {
#pragma unroll 1
  for (int gap = 1; gap < team.lanes; gap *= 2) {
    const auto other =
        StateOfThread(state, threadIdx.x + gap * LanePitch(team), team.along && gap < kWarp);
    if ((seat.lane & (2 * gap - 1)) == 0 && seat.lane + gap < team.lanes) {
      state = Source::Merge(state, other, params);
    }
  }
}

template <class State>
TENFOLD_OP State StateOfFirstLane(const State& own, const Team& team, const Seat& seat) {
  if (team.lanes == 1) return own;
  return StateOfThread(own, threadIdx.x - seat.lane * LanePitch(team),
                       team.along && team.lanes <= kWarp);
}

}  // namespace tenfold::cuda
