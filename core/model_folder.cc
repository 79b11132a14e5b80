#include "tenfold/core/model_folder.h"

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <ranges>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "tenfold/core/file.h"
#include "tenfold/core/status.h"

namespace tenfold {
namespace {

using Names = std::set<std::string>;

// What transformers and diffusers call their files. "model.fp16" is then a variant of "model".
constexpr const char* kUsualStems[] = {"model", "diffusion_pytorch_model"};

// "model-00001-of-00003.safetensors" is number 1 of 3 in the series "model-.safetensors".
struct Numbering {
  std::string series;
  uint32_t number, total;
};

std::optional<Numbering> NumberingOf(const std::string& name) {
  constexpr char kDigits[] = "0123456789";
  const size_t of = name.rfind("-of-");
  if (of == std::string::npos || of == 0) return std::nullopt;
  const size_t start = name.find_last_not_of(kDigits, of - 1) + 1;
  const size_t end = std::min(name.find_first_not_of(kDigits, of + 4), name.size());
  Numbering numbering{name.substr(0, start) + absl::AsciiStrToLower(name.substr(end))};
  const bool valid = absl::SimpleAtoi(name.substr(start, of - start), &numbering.number) &&
                     absl::SimpleAtoi(name.substr(of + 4, end - of - 4), &numbering.total);
  return valid ? std::optional(numbering) : std::nullopt;
}

// Without an index, only their numbers tell of a missing shard.
absl::Status CheckComplete(const Names& shards) {
  std::map<std::pair<std::string, uint32_t>, std::set<uint32_t>> numbers_by_series;
  for (const std::string& shard : shards) {
    if (const auto n = NumberingOf(shard))
      numbers_by_series[{n->series, n->total}].insert(n->number);
  }
  for (const auto& [key, numbers] : numbers_by_series) {
    const auto& [series, total] = key;
    const auto present = std::distance(numbers.begin(), numbers.upper_bound(total));
    const bool from_zero = numbers.contains(0);
    const int64_t wanted = int64_t{total} + (from_zero ? 1 : 0);
    if (present == wanted) continue;
    return Invalid("it has only ", present, " of ", wanted, " shards of ",
                   Quote(series.substr(0, series.rfind('.'))),
                   from_zero
                       ? absl::StrCat(", numbered 0 to ", total,
                                      "; if none is missing, add an index or number them from 1")
                       : "");
  }
  return absl::OkStatus();
}

bool IsIndex(const std::string& name) {
  return HasExtension(name, ".json") && absl::AsciiStrToLower(name).contains(".safetensors.index.");
}

bool IsPickle(const std::string& name) {
  return HasExtension(name, ".bin") || HasExtension(name, ".pt") || HasExtension(name, ".pth");
}

template <class Predicate>
Names Those(const Names& names, Predicate predicate) {
  return names | std::views::filter(predicate) | std::ranges::to<Names>();
}

// The usual form of a model, if the folder has it: first one file, and else an index.
ModelFiles UsualFormOf(const std::string& stem, const Names& names) {
  const auto find = [&](const char* ending) {
    return std::ranges::find_if(names, [&](const std::string& name) {
      return absl::EqualsIgnoreCase(name, stem + ending);
    });
  };
  if (const auto single = find(".safetensors"); single != names.end()) return {.shards = {*single}};
  if (const auto index = find(".safetensors.index.json"); index != names.end()) return {*index};
  return {};
}

// Shards without an index outrank the shards and the index of a variant.
void DropVariants(const std::string& stem, Names& names) {
  const auto is_usual_shard = [&](const std::string& name) {
    return NumberingOf(name).value_or(Numbering()).series == stem + "-.safetensors";
  };
  if (std::ranges::none_of(names, is_usual_shard)) return;
  std::erase_if(names, [&](const std::string& name) {
    const bool of_the_model = name.starts_with(stem + ".") || name.starts_with(stem + "-");
    return of_the_model && (IsIndex(name) || NumberingOf(name)) && !is_usual_shard(name);
  });
}

}  // namespace

absl::StatusOr<ModelFiles> ChooseModelFiles(Names names) {
  for (const char* stem : kUsualStems) {
    if (ModelFiles usual = UsualFormOf(stem, names); !usual.empty()) {
      return usual;
    }
    DropVariants(stem, names);
  }
  const Names indices = Those(names, IsIndex);
  Names files = Those(names, std::bind_back(HasExtension, ".safetensors"));
  if (indices.size() > 1) {
    return Invalid("it has both ", Quote(*indices.begin()), " and ", Quote(*indices.rbegin()),
                   "; name one");
  }
  if (!indices.empty()) return ModelFiles{.index = *indices.begin()};
  if (files.empty() && std::ranges::any_of(names, IsPickle)) {
    return Invalid(
        "it is a folder without safetensors files; Tenfold does not read PyTorch's pickles");
  }
  TENFOLD_RETURN_IF_ERROR(CheckComplete(files));
  return ModelFiles{.shards = std::move(files)};
}

}  // namespace tenfold
