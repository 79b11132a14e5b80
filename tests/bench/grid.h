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

// The seven layouts with about `elements` elements, then `fresh` more drawn from `seed`.
std::vector<Geometry> Geometries(int64_t elements, int fresh, uint32_t seed);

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
