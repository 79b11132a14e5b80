#include "tenfold/core/checkpoint.h"

#include <fnmatch.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "absl/strings/numbers.h"
#include "tenfold/core/npy.h"
#include "tenfold/core/safetensors.h"
#include "tenfold/core/status.h"

namespace tenfold {
namespace {

namespace fs = std::filesystem;

template <class T>
absl::StatusOr<T> Named(const std::string& path, absl::StatusOr<T> outcome) {
  if (outcome.ok()) return outcome;
  return Within(Quote(path), outcome.status());
}

absl::StatusOr<Checkpoint> OpenFile(const std::string& path, const OpenOptions& options) {
  TENFOLD_ASSIGN_OR_RETURN(const PinnedPath pinned, options.resolve(path));
  TENFOLD_ASSIGN_OR_RETURN(InputFile opened, InputFile::Open(pinned, path));
  const auto file = std::make_shared<const InputFile>(std::move(opened));
  TENFOLD_ASSIGN_OR_RETURN(const std::string start, file->ReadStart(kNpyMagic.size()));
  if (start != kNpyMagic && !path.ends_with(".npy")) return OpenSafetensors(file);
  TENFOLD_ASSIGN_OR_RETURN(StoredTensor tensor, OpenNpy(file, options.opaque));
  tensor.name = Printable(fs::path(path).stem().string());
  return Checkpoint{{std::move(tensor)}};
}

absl::StatusOr<Checkpoint> OpenShards(const fs::path& folder, const std::set<std::string>& shards,
                                      const ShardIndex& index, const OpenOptions& options) {
  Checkpoint whole;
  std::map<std::string, const std::string*> found;
  for (const std::string& shard : shards) {
    TENFOLD_ASSIGN_OR_RETURN(Checkpoint part, Named(shard, OpenFile(folder / shard, options)));
    for (StoredTensor& tensor : part.tensors) {
      if (const auto [earlier, is_new] = found.emplace(tensor.name, &shard); !is_new) {
        return Invalid(Quote(*earlier->second), " and ", Quote(shard), " both have a tensor ",
                       Quote(tensor.name), "; name one file, or an index");
      }
      whole.tensors.push_back(std::move(tensor));
    }
    whole.metadata.merge(part.metadata);
  }
  for (const auto& [name, shard] : index.shard_of_tensor) {
    if (!found.contains(name) || *found[name] != shard) {
      return Invalid("it is inconsistent: ", Quote(shard), " lacks the tensor ", Quote(name));
    }
  }
  return whole;
}

absl::StatusOr<Checkpoint> OpenIndex(const std::string& path, const OpenOptions& options) {
  TENFOLD_ASSIGN_OR_RETURN(const PinnedPath pinned, options.resolve(path));
  TENFOLD_ASSIGN_OR_RETURN(const InputFile file, InputFile::Open(pinned, path));
  TENFOLD_ASSIGN_OR_RETURN(const ShardIndex index, ReadShardIndex(file));
  std::set<std::string> shards;
  for (const auto& [name, shard] : index.shard_of_tensor) shards.insert(shard);
  return OpenShards(fs::path(path).parent_path(), shards, index, options);
}

// Without an index, only names such as model-00001-of-00003.safetensors tell of a missing shard.
absl::Status CheckComplete(const std::set<std::string>& shards) {
  std::map<std::pair<std::string, size_t>, size_t> present;  // By the series' name and length.
  for (const std::string& shard : shards) {
    const size_t of = shard.rfind("-of-");
    size_t total = 0;
    if (of == std::string::npos || of == 0 ||
        !absl::SimpleAtoi(fs::path(shard.substr(of + 4)).stem().string(), &total)) {
      continue;
    }
    ++present[{shard.substr(0, shard.find_last_not_of("0123456789", of - 1) + 1), total}];
  }
  for (const auto& [series, count] : present) {
    if (count >= series.second) continue;
    return Invalid("it has only ", count, " of ", series.second, " shards of ",
                   Quote(series.first));
  }
  return absl::OkStatus();
}

absl::StatusOr<Checkpoint> OpenFolder(const fs::path& folder, const PinnedPath& pinned,
                                      const OpenOptions& options) {
  std::set<std::string> indices;
  std::set<std::string> shards;
  bool has_pickles = false;
  std::error_code error;
  for (fs::directory_iterator entry(pinned.path(), error); entry != end(entry);
       entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (name.starts_with('.')) continue;  // macOS leaves a ._ file beside each that it copies.
    if (name.ends_with(".safetensors.index.json")) indices.insert(name);
    if (name.ends_with(".safetensors")) shards.insert(name);
    has_pickles |= name.ends_with(".bin") || name.ends_with(".pt") || name.ends_with(".pth");
  }
  if (error) return absl::ErrnoToStatus(error.value(), "cannot list it");
  if (indices.size() > 1) {
    return Invalid("it has both ", Quote(*indices.begin()), " and ", Quote(*indices.rbegin()),
                   "; name one");
  }
  if (!indices.empty())
    return Named(*indices.begin(), OpenIndex(folder / *indices.begin(), options));
  if (shards.empty()) {
    return Invalid("it is a folder without safetensors files",
                   has_pickles ? "; Tenfold does not read PyTorch's pickles" : "");
  }
  TENFOLD_RETURN_IF_ERROR(CheckComplete(shards));
  return OpenShards(folder, shards, {}, options);
}

absl::StatusOr<Checkpoint> OpenAny(const std::string& path, const OpenOptions& options) {
  TENFOLD_ASSIGN_OR_RETURN(const PinnedPath pinned, options.resolve(path));
  std::error_code ignored;
  if (fs::is_directory(pinned.path(), ignored)) return OpenFolder(path, pinned, options);
  return path.ends_with(".json") ? OpenIndex(path, options) : OpenFile(path, options);
}

}  // namespace

absl::StatusOr<Checkpoint> OpenCheckpoint(const std::string& path, const OpenOptions& options) {
  return Named(path, OpenAny(path, options));
}

absl::Status KeepMatching(const std::vector<std::string>& patterns, Checkpoint& checkpoint) {
  if (patterns.empty()) return absl::OkStatus();
  std::map<std::string, bool> kept;
  for (const StoredTensor& tensor : checkpoint.tensors) kept[tensor.name] = false;
  for (const std::string& pattern : patterns) {
    if (const auto exact = kept.find(pattern); exact != kept.end()) {
      exact->second = true;
      continue;
    }
    bool matched = false;
    for (auto& [name, keep] : kept) {
      if (fnmatch(pattern.c_str(), name.c_str(), 0) == 0) keep = matched = true;
    }
    if (matched) continue;
    return absl::NotFoundError(
        absl::StrCat("no tensor matches ", Quote(pattern),
                     kept.empty() ? "" : "; the first is named " + Quote(kept.begin()->first)));
  }
  std::erase_if(checkpoint.tensors, [&](const StoredTensor& t) { return !kept[t.name]; });
  return absl::OkStatus();
}

}  // namespace tenfold
