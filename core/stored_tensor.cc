#include "tenfold/core/stored_tensor.h"

#include <bit>
#include <cstring>

#include "tenfold/core/status.h"

namespace tenfold {
namespace {

template <class Word>
void SwapBytes(std::span<char> bytes) {
  for (size_t i = 0; i < bytes.size(); i += sizeof(Word)) {
    Word word = 0;
    std::memcpy(&word, &bytes[i], sizeof(word));
    word = std::byteswap(word);
    std::memcpy(&bytes[i], &word, sizeof(word));
  }
}

}  // namespace

absl::Status StoredTensor::CheckDType() const {
  if (unknown_dtype.empty()) return absl::OkStatus();
  return Invalid(Quote(name), " has the dtype ", Quote(unknown_dtype), ", which Tenfold lacks");
}

absl::Status StoredTensor::Read(int64_t first_byte, std::span<char> out) const {
  TENFOLD_RETURN_IF_ERROR(file->ReadAt(offset + first_byte, out));
  if (!big_endian) return absl::OkStatus();
  if (SizeOf(type.dtype) == 2) SwapBytes<uint16_t>(out);
  if (SizeOf(type.dtype) == 4) SwapBytes<uint32_t>(out);
  if (SizeOf(type.dtype) == 8) SwapBytes<uint64_t>(out);
  return absl::OkStatus();
}

absl::Status NotA(const char* wanted, const InputFile& file) {
  TENFOLD_ASSIGN_OR_RETURN(const std::string start, file.ReadStart(16));
  if (start.empty()) return Invalid("it is empty");
  if (start.starts_with("PK")) {
    return Invalid("it is a zip archive (.npz, or PyTorch's pickle), not a ", wanted);
  }
  if (start.starts_with('\x80')) return Invalid("it is a pickle, not a ", wanted);
  if (start.starts_with("\x1f\x8b")) return Invalid("it is compressed with gzip; unpack it first");
  if (start.starts_with("version http"))
    return Invalid("it is a Git LFS pointer; run git lfs pull");
  if (start.starts_with('<')) return Invalid("it is a web page, perhaps from a failed download");
  if (start.starts_with("\x89HDF")) return Invalid("it is HDF5 or netCDF, not a ", wanted);
  return Invalid("it is not a ", wanted, ": it starts with ", Quote(start));
}

}  // namespace tenfold
