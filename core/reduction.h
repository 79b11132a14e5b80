#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tenfold/core/dtype.h"
#include "tenfold/core/shape.h"

namespace tenfold {

// An op by its name in docs/reductions.md. A parameter that the op does not take is an error.
struct Op {
  std::string name;
  std::optional<double> correction = {};  // Of the var and std family; 1 by default.
  std::optional<double> p = {};           // Of norm; 2 by default.
  std::optional<int64_t> k = {};          // Of kthvalue, from 1.
  // Of quantile. With several, or with `q_axis`, the result has a first axis for them.
  std::vector<double> q = {};
  bool q_axis = false;
  std::string interpolation = {};  // Of quantile; "linear" by default.
  // Of histogram and approx_quantile: either edges, or equal bins (10 by default) between the two
  // numbers of `range`, which is by default that of the whole input.
  std::vector<double> edges = {};
  std::optional<int64_t> bins = {};
  std::vector<double> range = {};

  bool operator==(const Op&) const = default;
};

// The place of a piece in a larger tensor, so that its indices count through the whole.
struct Piece {
  Dims whole_shape;
  Dims start;
};

// What to compute, apart from the tensors to compute it on.
struct Reduction {
  std::vector<Op> ops;
  Dims dims = {};  // Empty: all of them.
  bool keepdim = false;
  std::optional<DType> dtype = {};  // Each element is cast to this first.
  bool abs = false;
  std::optional<Piece> piece = {};
  // Each of its parameters goes to the ops that take it and have none of their own. Some op must.
  Op shared = {};
};

// The optional tensors of a reduction. Each broadcasts against the input.
template <class Tensor>
struct OperandsOf {
  std::optional<Tensor> where = {};
  std::optional<Tensor> weights = {};
  std::optional<Tensor> minus = {};
};

struct TensorType {
  DType dtype = DType::kFloat32;
  Dims shape;

  int64_t bytes() const { return ElementCount(shape) * SizeOf(dtype); }
  bool operator==(const TensorType&) const = default;
};

// "float32 [2, 3]"
inline std::string ToString(const TensorType& type) {
  return std::string(NameOf(type.dtype)) + " " + ToString(type.shape);
}

}  // namespace tenfold
