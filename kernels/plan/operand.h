#pragma once

#include <cstdint>

namespace tenfold {

// Everything that is indexed while walking the input. Results and the gradient are row-major;
// kPosition is an element's index within its slice.
enum Operand : uint8_t { kInput, kWhere, kWeights, kMinus, kGradient, kResult, kPosition };

}  // namespace tenfold
