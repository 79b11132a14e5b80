#include "tenfold/core/npy.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "tenfold/core/status.h"

namespace tenfold {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr uint32_t kLongestHeader = 1 << 20;

// By dtype; empty where NumPy has no code.
constexpr std::array<std::string_view, kDTypeCount> kCodes = {
    "b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "", "f4", "f8", "", ""};

absl::Status NotNpy(std::string_view start) {
  if (start.empty()) return Invalid("it is empty");
  if (start.starts_with("PK"))
    return Invalid("it is a zip archive (.npz or PyTorch), not a .npy file");
  if (start.starts_with('\x80')) return Invalid("it is a pickle, not a .npy file");
  if (start.starts_with("\x1f\x8b")) return Invalid("it is compressed with gzip; unpack it first");
  if (start.starts_with("version http"))
    return Invalid("it is a Git LFS pointer; run git lfs pull");
  return Invalid("it is not a .npy file: it starts with ", Quote(start));
}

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
  if (code == "V1" || code == "V2" || code == "f1") {
    if (opaque && SizeOf(*opaque) == code[1] - '0') return *opaque;
    return Invalid("its items are opaque (", Quote(code), "), as NumPy saves ",
                   code == "V2" ? "bfloat16" : "float8", "; name their dtype with --opaque");
  }
  if (code.starts_with('O')) return Invalid("it holds pickled Python objects (dtype 'O')");
  if (code.starts_with('c')) return Invalid("its dtype ", Quote(code), " is complex");
  return Invalid("its dtype ", Quote(code), " is not supported");
}

}  // namespace

absl::StatusOr<NpyReader> NpyReader::Open(const std::string& path, std::optional<DType> opaque) {
  TENFOLD_ASSIGN_OR_RETURN(InputFile file, InputFile::Open(path));
  NpyReader reader(std::move(file));
  TENFOLD_ASSIGN_OR_RETURN(const std::string header, reader.ReadHeader());
  TENFOLD_RETURN_IF_ERROR(reader.ParseHeader(header, opaque));
  const int64_t present = reader.file_.size() - reader.data_offset_;
  if (present != reader.type_.bytes()) {
    return Invalid(
        present < reader.type_.bytes() ? "it is truncated" : "it holds more than one array", ": ",
        ToString(reader.type_), " takes ", reader.type_.bytes(), " bytes, and ", present,
        " follow the header");
  }
  return reader;
}

absl::StatusOr<std::string> NpyReader::ReadHeader() {
  std::string start(std::min<int64_t>(file_.size(), 12), '\0');
  TENFOLD_RETURN_IF_ERROR(file_.ReadAt(0, start));
  if (!start.starts_with(kMagic)) return NotNpy(start);
  if (start.size() < 12) return Invalid("it is truncated: it ends at byte ", start.size());
  const int version = static_cast<unsigned char>(start[6]);
  if (version < 1 || version > 3) return Invalid("its format version is ", version, ", not 1 to 3");
  const int length_bytes = version == 1 ? 2 : 4;
  uint32_t length = 0;
  std::memcpy(&length, start.data() + 8, length_bytes);
  if (length > kLongestHeader) return Invalid("its header claims ", length, " bytes");
  std::string header(length, '\0');
  TENFOLD_RETURN_IF_ERROR(file_.ReadAt(8 + length_bytes, header));
  data_offset_ = 8 + length_bytes + int64_t{length};
  return header;
}

absl::Status NpyReader::ParseHeader(const std::string& header, std::optional<DType> opaque) {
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
  big_endian_ = descr[1] == '>';
  TENFOLD_ASSIGN_OR_RETURN(type_.dtype, ParseCode(descr.substr(start, end - start), opaque));

  column_major_ = order.starts_with("True");
  if (!column_major_ && !order.starts_with("False")) {
    return Invalid("its fortran_order is neither True nor False: ", Quote(order));
  }
  TENFOLD_ASSIGN_OR_RETURN(type_.shape, ParseShape(shape));
  return absl::OkStatus();
}

absl::Status NpyReader::Read(int64_t offset, std::span<char> out) const {
  TENFOLD_RETURN_IF_ERROR(file_.ReadAt(data_offset_ + offset, out));
  if (!big_endian_) return absl::OkStatus();
  VisitDType(type_.dtype, [&]<class T>(std::type_identity<T>) {
    for (size_t i = 0; i < out.size(); i += sizeof(T)) {
      std::reverse(out.data() + i, out.data() + i + sizeof(T));
    }
  });
  return absl::OkStatus();
}

bool NpyCanName(DType dtype) { return !kCodes[static_cast<size_t>(dtype) - 1].empty(); }

std::string NpyHeader(const TensorType& type) {
  std::string dict =
      absl::StrCat("{'descr': '", SizeOf(type.dtype) == 1 ? "|" : "<",
                   std::string(kCodes[static_cast<size_t>(type.dtype) - 1]),
                   "', 'fortran_order': False, 'shape': (", absl::StrJoin(type.shape, ", "),
                   type.shape.size() == 1 ? ",), }" : "), }");
  constexpr int64_t kPrefix = 10;
  dict.resize(RoundUp(kPrefix + std::ssize(dict) + 1, 64) - kPrefix - 1, ' ');
  dict += '\n';
  return std::string(kMagic) +
         std::string{1, 0, static_cast<char>(dict.size() & 0xFF),
                     static_cast<char>(dict.size() >> 8)} +
         dict;
}

}  // namespace tenfold
