#include "tenfold/core/npy.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "tenfold/core/status.h"

namespace tenfold {
namespace {

constexpr uint32_t kLongestHeader = 1 << 20;

// By dtype; empty where NumPy has no code.
constexpr std::array<std::string_view, kDTypeCount> kCodes = {
    "b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "", "f4", "f8", "", ""};

// NumPy writes only the codes, but reads these too. The sizes of C's types are those of Linux.
constexpr std::pair<DType, const char*> kOtherSpellings[] = {
    {DType::kBool, "? bool_"},
    {DType::kInt8, "b byte"},
    {DType::kInt16, "h short"},
    {DType::kInt32, "i intc"},
    {DType::kInt64, "l q n p int int_ intp long longlong"},
    {DType::kUInt8, "B ubyte"},
    {DType::kUInt16, "H ushort"},
    {DType::kUInt32, "I uintc"},
    {DType::kUInt64, "L Q N P uint uintp ulong ulonglong"},
    {DType::kFloat16, "e half"},
    {DType::kFloat32, "f single"},
    {DType::kFloat64, "d double float"}};

// The text after `'key':` in the header, which is a Python dict; empty if it has no such key.
std::string ValueOf(const std::string& header, const std::string& key) {
  for (const char* quote : {"'", "\""}) {
    const size_t at = header.find(absl::StrCat(quote, key, quote));
    const size_t colon = at == std::string::npos ? at : header.find(':', at);
    if (colon != std::string::npos) {
      return std::string(absl::StripLeadingAsciiWhitespace(header.substr(colon + 1)));
    }
  }
  return "";
}

absl::StatusOr<Dims> ParseShape(const std::string& value) {
  const size_t end = value.find(')');
  const auto refuse = [&] {
    return Invalid("its shape is malformed: ", Quote(value.substr(0, end)));
  };
  if (!value.starts_with('(') || end == std::string::npos) return refuse();
  Dims shape;
  for (const auto part : absl::StrSplit(value.substr(1, end - 1), ',', absl::SkipWhitespace())) {
    // Python 2 wrote long integers with an L.
    if (!absl::SimpleAtoi(absl::StripSuffix(part, "L"), &shape.emplace_back())) return refuse();
  }
  TENFOLD_RETURN_IF_ERROR(CheckShape(shape));
  return shape;
}

absl::StatusOr<DType> ParseCode(const std::string& code, std::optional<DType> opaque) {
  for (size_t i = 0; i < kCodes.size(); ++i) {
    if (!code.empty() && code == kCodes[i]) return static_cast<DType>(i + 1);
  }
  for (const auto& [dtype, spellings] : kOtherSpellings) {
    const std::vector<std::string> words = absl::StrSplit(spellings, ' ');
    if (std::ranges::contains(words, code)) return dtype;
  }
  if (absl::StatusOr<DType> named = ParseDType(code); named.ok()) return named;
  if (code == "f1") {  // ml_dtypes' code for this one float8; the others are opaque.
    if (!opaque || SizeOf(*opaque) != 1 || opaque == DType::kFloat8E5M2) return DType::kFloat8E5M2;
    return Invalid("its dtype 'f1' is float8_e5m2, not ", NameOf(*opaque));
  }
  if (code == "V1" || code == "V2") {
    if (opaque && SizeOf(*opaque) == code[1] - '0') return *opaque;
    return Invalid("its items are opaque (", Quote(code), "), as NumPy saves ",
                   code == "V2" ? "bfloat16" : "float8", "; name their dtype with --opaque");
  }
  if (code.starts_with('O')) return Invalid("it holds pickled Python objects (dtype 'O')");
  if (code.starts_with('c')) return Invalid("its dtype ", Quote(code), " is complex");
  return Invalid("its dtype ", Quote(code), " is not supported");
}

absl::StatusOr<std::string> ReadHeader(StoredTensor& tensor) {
  TENFOLD_ASSIGN_OR_RETURN(const std::string start, tensor.file->ReadStart(12));
  if (!start.starts_with(kNpyMagic)) return NotA(".npy file", *tensor.file);
  if (start.size() < 12) return Invalid("it is truncated: it ends at byte ", start.size());
  const int version = static_cast<unsigned char>(start[6]);
  if (version < 1 || version > 3) return Invalid("its format version is ", version, ", not 1 to 3");
  const int length_bytes = version == 1 ? 2 : 4;
  uint32_t length = 0;
  std::memcpy(&length, start.data() + 8, length_bytes);
  if (length > kLongestHeader) return Invalid("its header claims ", length, " bytes");
  std::string header(length, '\0');
  TENFOLD_RETURN_IF_ERROR(tensor.file->ReadAt(8 + length_bytes, header));
  tensor.offset = 8 + length_bytes + int64_t{length};
  return header;
}

absl::Status ParseHeader(const std::string& header, std::optional<DType> opaque,
                         StoredTensor& tensor) {
  const std::string descr = ValueOf(header, "descr");
  const std::string order = ValueOf(header, "fortran_order");
  const std::string shape = ValueOf(header, "shape");
  if (descr.empty() || order.empty() || shape.empty()) {
    return Invalid("its header lacks descr, fortran_order or shape: ", Quote(header));
  }
  if (descr.starts_with('[')) {
    return Invalid("it holds a structured array, ", Quote(descr.substr(0, descr.find(']') + 1)),
                   "; save one field instead");
  }
  const size_t end = descr.find_first_of("'\"", 1);
  if (end == std::string::npos) return Invalid("its dtype is malformed: ", Quote(descr));
  const size_t start = std::min(descr.find_first_not_of("<>|=", 1), end);
  tensor.big_endian = descr[1] == '>';
  TENFOLD_ASSIGN_OR_RETURN(tensor.type.dtype, ParseCode(descr.substr(start, end - start), opaque));

  tensor.column_major = order.starts_with("True");
  if (!tensor.column_major && !order.starts_with("False")) {
    return Invalid("its fortran_order is neither True nor False: ", Quote(order));
  }
  TENFOLD_ASSIGN_OR_RETURN(tensor.type.shape, ParseShape(shape));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<StoredTensor> OpenNpy(std::shared_ptr<const InputFile> file,
                                     std::optional<DType> opaque) {
  StoredTensor tensor{.is_whole_file = true, .file = std::move(file)};
  TENFOLD_ASSIGN_OR_RETURN(const std::string header, ReadHeader(tensor));
  TENFOLD_RETURN_IF_ERROR(ParseHeader(header, opaque, tensor));
  const int64_t present = tensor.file->size() - tensor.offset;
  if (present < tensor.type.bytes()) {
    return Invalid("it is truncated: ", ToString(tensor.type), " takes ", tensor.type.bytes(),
                   " bytes, and ", present, " follow the header");
  }
  // As in NumPy, padding after the data is ignored. Another array must not be.
  std::string after(std::min(present - tensor.type.bytes(), std::ssize(kNpyMagic)), '\0');
  TENFOLD_RETURN_IF_ERROR(tensor.file->ReadAt(tensor.offset + tensor.type.bytes(), after));
  if (after == kNpyMagic) return Invalid("it holds more than one array; save each by itself");
  return tensor;
}

bool NpyCanName(DType dtype) { return !kCodes[std::to_underlying(dtype) - 1].empty(); }

std::string NpyHeader(const TensorType& type) {
  std::string dict =
      absl::StrCat("{'descr': '", SizeOf(type.dtype) == 1 ? "|" : "<",
                   std::string(kCodes[std::to_underlying(type.dtype) - 1]),
                   "', 'fortran_order': False, 'shape': (", absl::StrJoin(type.shape, ", "),
                   type.shape.size() == 1 ? ",), }" : "), }");
  constexpr int64_t kPrefix = 10;
  dict.resize(RoundUp(kPrefix + std::ssize(dict) + 1, 64) - kPrefix - 1, ' ');
  dict += '\n';
  return std::string(kNpyMagic) +
         std::string{1, 0, static_cast<char>(dict.size() & 0xFF),
                     static_cast<char>(dict.size() >> 8)} +
         dict;
}

}  // namespace tenfold
