#pragma once

#include <random>
#include <vector>

#include "tests/kernels/harness.h"

// Random inputs and requests. The same generator state gives the same ones.
namespace tenfold::test {

inline bool OneIn(int count, std::mt19937& random) { return random() % count == 0; }

template <class T>
T OneOf(const std::vector<T>& choices, std::mt19937& random) {
  return choices[random() % choices.size()];
}

// The shape in a random order of dims, with gaps, steps, an offset and perhaps a broadcast dim.
Layout RandomView(const Dims& shape, std::mt19937& random);

// A shape that broadcasts to this one.
Dims RandomBroadcast(Dims shape, std::mt19937& random);

// Replaces one in `one_in` of the elements with one of `specials`.
void Sprinkle(const Array& array, const std::vector<Exact>& specials, int one_in,
              std::mt19937& random);

// A request that the docs allow, with every feature drawn apart from the others: the shape, view,
// dtype and magnitudes of the input, a cast, each operand, and a list of ops.
Case RandomCase(std::mt19937& random);

// The same gradients for some of the results, in any floating dtype and at any of its magnitudes.
std::vector<std::optional<Array>> RandomIncoming(std::vector<std::optional<Array>> incoming,
                                                 std::mt19937& random);

}  // namespace tenfold::test
