#include "deliver.h"

#include <filesystem>
#include <set>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "interrupt.h"
#include "print.h"
#include "progress_bar.h"
#include "tenfold/core/status.h"
#include "tenfold/save.h"

namespace tenfold::cli {
namespace {

namespace fs = std::filesystem;

absl::Status Print(const std::vector<Result>& results) {
  for (const auto& [name, tensor] : results) {
    TENFOLD_ASSIGN_OR_RETURN(const std::string text, Format(tensor));
    if (results.size() > 1)
      absl::PrintF("%s:%s", Printable(name), tensor.shape().size() > 1 ? "\n" : " ");
    absl::PrintF("%s\n", text);
  }
  return absl::OkStatus();
}

absl::Status Save(std::span<const Result> results, const std::string& path) {
  ProgressBar bar(path);
  if (!IsSafetensors(path)) return SaveNpy(path, results[0].tensor, Interruptible(std::ref(bar)));
  std::map<std::string, Tensor> tensors;
  for (const auto& [name, tensor] : results) {
    if (!tensors.emplace(name, tensor).second)
      return Invalid("two results are named ", Quote(name));
  }
  return SaveSafetensors(path, tensors, {}, Interruptible(std::ref(bar)));
}

}  // namespace

absl::Status Deliver(const std::vector<Result>& results, std::vector<std::string> paths) {
  if (paths.empty()) return Print(results);
  if (paths.size() == 1 && (results.size() == 1 || IsSafetensors(paths[0])))
    return Save(results, paths[0]);
  if (paths.size() == 1) {
    const fs::path path = paths[0];
    if (fs::is_directory(path)) return Invalid(Quote(paths[0]), " is a folder, not a file");
    paths.clear();
    for (const Result& result : results) {
      paths.push_back(fs::path(path).replace_extension(result.name + path.extension().string()));
    }
  }
  if (paths.size() != results.size()) {
    return Invalid("there are ", results.size(), " results, but -o is given ", paths.size(),
                   " times");
  }
  std::set<fs::path> distinct;
  for (const std::string& path : paths) distinct.insert(fs::weakly_canonical(fs::absolute(path)));
  if (distinct.size() != paths.size()) {
    return Invalid("two results would go to one file: ", Printable(absl::StrJoin(paths, ", ")));
  }
  for (size_t i = 0; i < results.size(); ++i)
    TENFOLD_RETURN_IF_ERROR(Save({&results[i], 1}, paths[i]));
  return absl::OkStatus();
}

}  // namespace tenfold::cli
