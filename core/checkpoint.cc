#include "tenfold/core/checkpoint.h"

#include <fnmatch.h>

#include <algorithm>
#include <filesystem>
#include <ranges>
#include <set>

#include "absl/strings/ascii.h"
#include "tenfold/core/model_folder.h"
#include "tenfold/core/npy.h"
#include "tenfold/core/safetensors.h"
#include "tenfold/core/status.h"

namespace tenfold {
namespace {

namespace fs = std::filesystem;

constexpr char kPipelineIndex[] = "model_index.json";

template <class T>
absl::StatusOr<T> Named(const std::string& path, absl::StatusOr<T> outcome) {
  if (outcome.ok()) return outcome;
  return Within(Quote(path), outcome.status());
}

absl::StatusOr<InputFile> OpenInput(const std::string& path, const OpenOptions& options) {
  TENFOLD_ASSIGN_OR_RETURN(const PinnedPath pinned, options.resolve(path));
  return InputFile::Open(pinned, path);
}

absl::StatusOr<Checkpoint> OpenFile(const std::string& path, const OpenOptions& options) {
  TENFOLD_ASSIGN_OR_RETURN(InputFile opened, OpenInput(path, options));
  const auto file = std::make_shared<const InputFile>(std::move(opened));
  TENFOLD_ASSIGN_OR_RETURN(const std::string start, file->ReadStart(kNpyMagic.size()));
  if (start != kNpyMagic && !HasExtension(path, ".npy")) return OpenSafetensors(file);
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
      const auto listed = index.shard_of_tensor.find(tensor.name);
      if (listed != index.shard_of_tensor.end() && listed->second != shard) continue;
      if (const auto [earlier, is_new] = found.emplace(tensor.name, &shard); !is_new) {
        return Invalid(Quote(*earlier->second), " and ", Quote(shard), " both have a tensor ",
                       Quote(tensor.name), "; name one file, or an index");
      }
      whole.tensors.push_back(std::move(tensor));
    }
    whole.metadata.merge(part.metadata);
  }
  for (const auto& [name, shard] : index.shard_of_tensor) {
    if (!found.contains(name)) {
      return Invalid("it is inconsistent: ", Quote(shard), " lacks the tensor ", Quote(name));
    }
  }
  return whole;
}

absl::StatusOr<Checkpoint> OpenIndex(const std::string& path, const OpenOptions& options) {
  TENFOLD_ASSIGN_OR_RETURN(const InputFile file, OpenInput(path, options));
  TENFOLD_ASSIGN_OR_RETURN(const ShardIndex index, ReadShardIndex(file));
  const auto shards = index.shard_of_tensor | std::views::values | std::ranges::to<std::set>();
  return OpenShards(fs::path(path).parent_path(), shards, index, options);
}

absl::StatusOr<std::set<std::string>> NamesIn(const fs::path& folder, const OpenOptions& options) {
  TENFOLD_ASSIGN_OR_RETURN(const PinnedPath pinned, options.resolve(folder));
  std::set<std::string> names;
  std::error_code error;
  for (fs::directory_iterator entry(pinned.path(), error); entry != end(entry);
       entry.increment(error)) {
    std::string name = entry->path().filename();
    // macOS leaves a ._ file beside each that it copies.
    if (!name.starts_with('.')) names.insert(std::move(name));
  }
  if (error) return absl::ErrnoToStatus(error.value(), "cannot list it");
  return names;
}

// Empty if the folder has no weights.
absl::StatusOr<std::optional<Checkpoint>> OpenModel(const fs::path& folder,
                                                    const OpenOptions& options) {
  TENFOLD_ASSIGN_OR_RETURN(const auto names, NamesIn(folder, options));
  TENFOLD_ASSIGN_OR_RETURN(const ModelFiles files, ChooseModelFiles(names));
  if (files.empty()) return std::nullopt;
  if (files.index.empty()) return OpenShards(folder, files.shards, {}, options);
  return Named(files.index, OpenIndex(folder / files.index, options));
}

// The models of a diffusers pipeline, with their folders before their tensors' names.
absl::StatusOr<std::optional<Checkpoint>> OpenPipeline(const fs::path& folder,
                                                       const std::set<std::string>& names,
                                                       const OpenOptions& options) {
  TENFOLD_ASSIGN_OR_RETURN(const InputFile index,
                           Named(kPipelineIndex, OpenInput(folder / kPipelineIndex, options)));
  TENFOLD_ASSIGN_OR_RETURN(const auto parts, Named(kPipelineIndex, ReadPipelineParts(index)));
  Checkpoint whole;
  for (const std::string& part : parts) {
    if (!names.contains(part)) {
      return Invalid("it lacks the folder ", Quote(part), " that ", kPipelineIndex,
                     " lists; name one part's folder to read it alone");
    }
    TENFOLD_ASSIGN_OR_RETURN(auto model, Named(part, OpenModel(folder / part, options)));
    if (!model) continue;  // A tokenizer or a scheduler.
    for (StoredTensor& tensor : model->tensors) {
      tensor.name = absl::StrCat(part, "/", tensor.name);
      tensor.prefix_length = part.size() + 1;
      whole.tensors.push_back(std::move(tensor));
    }
    whole.metadata.merge(model->metadata);
  }
  if (whole.tensors.empty()) return OpenModel(folder, options);
  return whole;
}

// A model's folder in a Hugging Face cache holds its revisions. This is the one that loads by name.
absl::StatusOr<fs::path> CurrentSnapshot(const fs::path& folder, const OpenOptions& options) {
  TENFOLD_ASSIGN_OR_RETURN(const auto snapshots, NamesIn(folder / "snapshots", options));
  if (const absl::StatusOr<InputFile> main = OpenInput(folder / "refs/main", options); main.ok()) {
    TENFOLD_ASSIGN_OR_RETURN(std::string revision, main->ReadStart(256));
    absl::StripAsciiWhitespace(&revision);
    if (snapshots.contains(revision)) return folder / "snapshots" / revision;
  } else if (snapshots.size() == 1) {
    return folder / "snapshots" / *snapshots.begin();
  }
  return Invalid("refs/main names none of its ", snapshots.size(),
                 " snapshots; name the folder of one");
}

absl::StatusOr<Checkpoint> OpenFolder(fs::path folder, const OpenOptions& options) {
  TENFOLD_ASSIGN_OR_RETURN(auto names, NamesIn(folder, options));
  if (names.contains("snapshots") && (names.contains("refs") || names.contains("blobs"))) {
    TENFOLD_ASSIGN_OR_RETURN(folder, CurrentSnapshot(folder, options));
    TENFOLD_ASSIGN_OR_RETURN(names, NamesIn(folder, options));
  }
  TENFOLD_ASSIGN_OR_RETURN(auto checkpoint, names.contains(kPipelineIndex)
                                                ? OpenPipeline(folder, names, options)
                                                : OpenModel(folder, options));
  if (!checkpoint) return Invalid("it is a folder without safetensors files");
  return *std::move(checkpoint);
}

absl::StatusOr<Checkpoint> OpenAny(const std::string& path, const OpenOptions& options) {
  TENFOLD_ASSIGN_OR_RETURN(const PinnedPath pinned, options.resolve(path));
  std::error_code ignored;
  if (fs::is_directory(pinned.path(), ignored)) return OpenFolder(path, options);
  return HasExtension(path, ".json") ? OpenIndex(path, options) : OpenFile(path, options);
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
