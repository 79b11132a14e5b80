#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tenfold/core/reduction.h"

namespace tenfold::bench {

struct Geometry {
  std::string name;
  Dims shape;
  Dims dims;
  Dims order = {};  // If given, the timed tensor is the stored one permuted so.
};

// The eight layouts, with about `elements` elements and sizes drawn from `seed`. Then `fresh` more
// of any rank, dims and order, and with `round` three whose sizes are powers of two.
std::vector<Geometry> Geometries(int64_t elements, uint32_t seed, int fresh, bool round);

enum class Data { kNormal, kNearOne, kWithNans, kBytes };

struct Workload {
  std::string name;
  std::vector<Op> ops;
  bool backward = false;
  DType dtype = DType::kFloat32;
  Data data = Data::kNormal;
  bool operands = false;  // A mask and weights, each of the input's shape.
};

const std::vector<Workload>& Workloads();

}  // namespace tenfold::bench
