#include "tenfold/core/safetensors.h"

#include <algorithm>
#include <array>

#include "nlohmann/json.hpp"
#include "tenfold/core/status.h"

namespace tenfold {
namespace {

using Json = nlohmann::json;

constexpr int64_t kLengthBytes = 8;
constexpr int64_t kLongestHeader = 100'000'000;  // As in the format's own library.
constexpr char kMetadataKey[] = "__metadata__";

// By dtype.
constexpr std::array<const char*, kDTypeCount> kCodes = {
    "BOOL", "I8",  "I16",  "I32", "I64", "U8",      "U16",    "U32",
    "U64",  "F16", "BF16", "F32", "F64", "F8_E4M3", "F8_E5M2"};

absl::StatusOr<Json> ReadObject(const InputFile& file, int64_t offset, int64_t length) {
  if (length > kLongestHeader) {
    return Invalid("it has ", length, " bytes of JSON; the limit is ", kLongestHeader);
  }
  std::string text(length, '\0');
  TENFOLD_RETURN_IF_ERROR(file.ReadAt(offset, text));
  try {
    Json json = Json::parse(text);
    if (!json.is_object()) return Invalid("its JSON is not an object");
    return json;
  } catch (const Json::parse_error& error) {
    return Invalid("its JSON is malformed at byte ", offset + error.byte - 1);
  } catch (const Json::out_of_range&) {
    return Invalid("its JSON has a number that is too large");
  }
}

absl::StatusOr<Dims> SizesAt(const Json& entry, const char* key) {
  const auto list = entry.find(key);
  if (list == entry.end() || !list->is_array()) return Invalid("it has no list of ", key);
  Dims sizes;
  for (const Json& size : *list) {
    if (!size.is_number_unsigned() || size.get<int64_t>() < 0) {
      return Invalid("its ", key, " holds something other than sizes");
    }
    sizes.push_back(size.get<int64_t>());
  }
  return sizes;
}

struct Entry {
  StoredTensor tensor;
  int64_t begin, end;
};

absl::StatusOr<Entry> ParseEntry(const std::string& name, const Json& json) {
  const auto code = json.find("dtype");
  if (code == json.end() || !code->is_string() || code->get<std::string>().empty())
    return Invalid("it has no dtype");
  TENFOLD_ASSIGN_OR_RETURN(const Dims offsets, SizesAt(json, "data_offsets"));
  if (offsets.size() != 2 || offsets[0] > offsets[1]) {
    return Invalid("its data_offsets ", ToString(offsets), " are not a start and an end");
  }
  Entry entry{{name}, offsets[0], offsets[1]};
  TensorType& type = entry.tensor.type;
  TENFOLD_ASSIGN_OR_RETURN(type.shape, SizesAt(json, "shape"));
  TENFOLD_RETURN_IF_ERROR(CheckShape(type.shape));
  const auto* known = std::ranges::find(kCodes, code->get<std::string>());
  if (known == kCodes.end()) {
    entry.tensor.unknown_dtype = *code;
    return entry;
  }
  type.dtype = static_cast<DType>(known - kCodes.begin() + 1);
  if (type.bytes() == entry.end - entry.begin) return entry;
  return Invalid(ToString(type), " takes ", type.bytes(), " bytes, but its offsets span ",
                 entry.end - entry.begin);
}

absl::StatusOr<Metadata> ParseTexts(const Json& json, const char* what) {
  if (!json.is_object()) return Invalid("its ", what, " is not an object");
  Metadata texts;
  for (const auto& [key, value] : json.items()) {
    if (!value.is_string()) return Invalid("its ", what, " has no string for ", Quote(key));
    texts[key] = value;
  }
  return texts;
}

absl::Status CheckFills(const std::vector<Entry>& sorted, int64_t present) {
  int64_t end = 0;
  for (const Entry& entry : sorted) {
    if (entry.begin != end) {
      return Invalid("it is inconsistent: the data of ", Quote(entry.tensor.name),
                     entry.begin < end ? " overlaps another tensor's" : " follows a gap");
    }
    end = entry.end;
  }
  if (end == present) return absl::OkStatus();
  return Invalid(end > present ? "it is truncated" : "it is inconsistent", ": its tensors take ",
                 end, " bytes, and ", present, " follow the header");
}

}  // namespace

absl::StatusOr<Checkpoint> OpenSafetensors(const std::shared_ptr<const InputFile>& file) {
  // The format has no magic number, but the top half of a length is zero.
  TENFOLD_ASSIGN_OR_RETURN(const std::string start, file->ReadStart(kLengthBytes));
  uint32_t halves[2] = {};
  start.copy(reinterpret_cast<char*>(halves), sizeof(halves));
  if (start.empty() || halves[1] != 0) return NotA("safetensors or .npy file", *file);
  const int64_t data_offset = kLengthBytes + halves[0];
  if (data_offset > file->size()) {
    return Invalid("it is truncated: it ends at byte ", file->size(), ", within its header");
  }
  if (halves[0] == 0) return Invalid("it starts with zeros, as an unfinished download does");
  TENFOLD_ASSIGN_OR_RETURN(const Json header, ReadObject(*file, kLengthBytes, halves[0]));

  Checkpoint checkpoint;
  std::vector<Entry> entries;
  for (const auto& [name, json] : header.items()) {
    if (name != kMetadataKey) {
      absl::StatusOr<Entry> entry = ParseEntry(name, json);
      if (!entry.ok()) return Within(absl::StrCat("tensor ", Quote(name)), entry.status());
      entries.push_back(*std::move(entry));
    } else if (!json.is_null()) {
      TENFOLD_ASSIGN_OR_RETURN(checkpoint.metadata, ParseTexts(json, "metadata"));
    }
  }
  std::stable_sort(entries.begin(), entries.end(), [](const Entry& a, const Entry& b) {
    return std::pair(a.begin, a.end) < std::pair(b.begin, b.end);
  });
  TENFOLD_RETURN_IF_ERROR(CheckFills(entries, file->size() - data_offset));
  for (Entry& entry : entries) {
    entry.tensor.file = file;
    entry.tensor.offset = data_offset + entry.begin;
    checkpoint.tensors.push_back(std::move(entry.tensor));
  }
  return checkpoint;
}

absl::StatusOr<ShardIndex> ReadShardIndex(const InputFile& file) {
  TENFOLD_ASSIGN_OR_RETURN(const std::string start, file.ReadStart(8));
  if (start.empty() || start == "version ") return NotA("JSON file", file);
  TENFOLD_ASSIGN_OR_RETURN(const Json index, ReadObject(file, 0, file.size()));
  const auto map = index.find("weight_map");
  if (map == index.end()) return Invalid("it has no weight_map, and so is no index of shards");
  TENFOLD_ASSIGN_OR_RETURN(Metadata shards, ParseTexts(*map, "weight_map"));
  return ShardIndex{std::move(shards)};
}

absl::StatusOr<std::vector<std::string>> ReadPipelineParts(const InputFile& file) {
  TENFOLD_ASSIGN_OR_RETURN(const Json index, ReadObject(file, 0, file.size()));
  std::vector<std::string> parts;
  for (const auto& [name, value] : index.items()) {
    // A part is [library, class], or [null, null] if the pipeline goes without it.
    if (value.is_array() && !value.empty() && value[0].is_string()) parts.push_back(name);
  }
  return parts;
}

absl::StatusOr<std::string> SafetensorsHeader(
    const std::vector<std::pair<std::string, TensorType>>& tensors, const Metadata& metadata) {
  Json header = Json::object();
  for (const auto& [key, value] : metadata) {
    TENFOLD_RETURN_IF_ERROR(CheckUtf8(key));
    TENFOLD_RETURN_IF_ERROR(CheckUtf8(value));
    header[kMetadataKey][key] = value;
  }
  int64_t end = 0;
  for (const auto& [name, type] : tensors) {
    TENFOLD_RETURN_IF_ERROR(CheckUtf8(name));
    if (name == kMetadataKey || header.contains(name)) {
      return Invalid("the name ", Quote(name), " is taken in the file");
    }
    header[name] = {{"dtype", kCodes[std::to_underlying(type.dtype) - 1]},
                    {"shape", std::vector(type.shape.begin(), type.shape.end())},
                    {"data_offsets", {end, end + type.bytes()}}};
    end += type.bytes();
  }
  std::string text = header.dump();
  const int64_t length = RoundUp(std::ssize(text), 8);
  text.resize(length, ' ');
  return std::string(reinterpret_cast<const char*>(&length), kLengthBytes) + text;
}

}  // namespace tenfold
