#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "tenfold/core/stored_tensor.h"

// NumPy's .npy files, of format versions 1 to 3.
namespace tenfold {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

// The format cannot name bfloat16 and float8, and stores them as opaque items. `opaque` says which
// dtype such items are. The tensor has no name.
absl::StatusOr<StoredTensor> OpenNpy(std::shared_ptr<const InputFile> file,
                                     std::optional<DType> opaque = {});

bool NpyCanName(DType dtype);

// What comes before the row-major data. The format must be able to name the dtype.
std::string NpyHeader(const TensorType& type);

}  // namespace tenfold
