#pragma once

#include <set>
#include <string>

#include "absl/status/statusor.h"

// Which files of a folder are its model, by their names. Models' folders collect leftovers and
// variants, among which this chooses as transformers and diffusers do.
namespace tenfold {

// Either an index, or safetensors files.
struct ModelFiles {
  std::string index = {};
  std::set<std::string> shards = {};

  bool empty() const { return index.empty() && shards.empty(); }
};

// Gives neither if the folder has no weights of any kind.
absl::StatusOr<ModelFiles> ChooseModelFiles(std::set<std::string> names);

}  // namespace tenfold
