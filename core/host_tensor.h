#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "tenfold/core/reduction.h"

namespace tenfold {

// A tensor in this process, row-major.
struct HostTensor {
  TensorType type;
  std::string bytes;

  template <class T>
  static HostTensor Of(const Dims& shape, const std::vector<T>& elements) {
    return {
        {DTypeOf<T>(), shape},
        std::string(reinterpret_cast<const char*>(elements.data()), elements.size() * sizeof(T))};
  }

  // The elements, converted to T as by static_cast.
  template <class T>
  std::vector<T> As() const {
    return VisitDType(type.dtype, [&]<class Stored>(std::type_identity<Stored>) {
      std::vector<T> elements(bytes.size() / sizeof(Stored));
      const auto* stored = reinterpret_cast<const Stored*>(bytes.data());
      for (size_t i = 0; i < elements.size(); ++i) elements[i] = static_cast<T>(+Decode(stored[i]));
      return elements;
    });
  }
};

}  // namespace tenfold
