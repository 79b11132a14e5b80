#include "deliver.h"

#include <unistd.h>

#include <filesystem>
#include <ranges>
#include <set>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "interrupt.h"
#include "print.h"
#include "progress_bar.h"
#include "tenfold/core/output_file.h"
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

absl::Status Write(const ByteSink& sink, std::span<const Result> results, const std::string& path) {
  TENFOLD_ASSIGN_OR_RETURN(const FileFormat format, FormatOf(path));
  ProgressBar bar(path);
  const CallOptions options = Interruptible(std::ref(bar));
  if (format == FileFormat::kNpy) return WriteNpy(sink, results[0].tensor, options);
  if (format == FileFormat::kCsv) return WriteCsv(sink, results[0].tensor, options);
  std::map<std::string, Tensor> tensors;
  for (const auto& [name, tensor] : results) {
    if (!tensors.emplace(name, tensor).second)
      return Invalid("two results are named ", Quote(name));
  }
  return WriteSafetensors(sink, tensors, {}, options);
}

absl::Status ToStandardOutput(std::string_view bytes) {
  if (std::fwrite(bytes.data(), 1, bytes.size(), stdout) == bytes.size()) return absl::OkStatus();
  return absl::DataLossError("standard output is closed or full");
}

// Each path gets an equal share of the results.
absl::Status Save(std::span<const Result> results, const std::vector<std::string>& paths) {
  const size_t share = results.size() / paths.size();
  std::vector<OutputFile> files;
  const auto write = [&](const std::string& path, std::span<const Result> some) {
    if (path == "-") {
      if (isatty(STDOUT_FILENO) != 0) return Invalid("that is a terminal; leave -o out to print");
      return Write(ToStandardOutput, some, path);
    }
    TENFOLD_ASSIGN_OR_RETURN(OutputFile file, OutputFile::Create(path));
    return Write(std::bind_front(&OutputFile::Write, &files.emplace_back(std::move(file))), some,
                 path);
  };
  for (const auto [i, path] : std::views::enumerate(paths)) {
    TENFOLD_RETURN_IF_ERROR(Within(Quote(path), write(path, results.subspan(i * share, share))));
  }
  return OutputFile::Commit(files);
}

}  // namespace

absl::StatusOr<FileFormat> FormatOf(const std::string& path) {
  if (HasExtension(path, ".safetensors")) return FileFormat::kSafetensors;
  if (HasExtension(path, ".csv")) return FileFormat::kCsv;
  if (HasExtension(path, ".npy") || !fs::path(path).has_extension()) return FileFormat::kNpy;
  return Invalid("cannot write ", Quote(path), ": the formats are .npy, .safetensors and .csv");
}

absl::Status Deliver(const std::vector<Result>& results, std::vector<std::string> paths) {
  if (paths.empty()) return Print(results);
  TENFOLD_ASSIGN_OR_RETURN(const FileFormat format, FormatOf(paths[0]));
  if (paths.size() == 1 && (results.size() == 1 || format == FileFormat::kSafetensors))
    return Save(results, paths);
  if (paths.size() == 1 && paths[0] != "-") {
    const fs::path path = paths[0];
    if (fs::is_directory(path)) return Invalid(Quote(paths[0]), " is a folder, not a file");
    paths.clear();
    for (const Result& result : results) {
      const std::string extension = path.has_extension() ? path.extension() : ".npy";
      paths.push_back(fs::path(path).replace_extension(result.name + extension));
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
  return Save(results, paths);
}

}  // namespace tenfold::cli
