// The commands on named tensors. A name that ends in a slash stands for all that start with it.

#include "absl/strings/str_format.h"
#include "commands.h"
#include "deliver.h"
#include "interrupt.h"
#include "progress_bar.h"
#include "tenfold/core/checkpoint.h"
#include "tenfold/core/status.h"
#include "workspace.h"

namespace tenfold::cli {
namespace {

absl::StatusOr<std::vector<std::string>> NamesFor(const Client& client, const std::string& name) {
  if (!name.ends_with('/')) return std::vector{name};
  TENFOLD_ASSIGN_OR_RETURN(const auto all, client.List());
  std::vector<std::string> names;
  for (auto at = all.lower_bound(name); at != all.end() && at->first.starts_with(name); ++at) {
    names.push_back(at->first);
  }
  if (!names.empty()) return names;
  return absl::NotFoundError(absl::StrCat("no tensor's name starts with ", Quote(name)));
}

absl::Status PutAll(const Workspace& workspace, const Arguments& arguments) {
  TENFOLD_ASSIGN_OR_RETURN(Checkpoint checkpoint, workspace.OpenFile(arguments.source));
  TENFOLD_RETURN_IF_ERROR(KeepMatching(arguments.include, checkpoint));
  TENFOLD_ASSIGN_OR_RETURN(const auto taken, workspace.client().List());
  int64_t total = 0;
  for (const StoredTensor& stored : checkpoint.tensors) {
    TENFOLD_RETURN_IF_ERROR(stored.CheckDType());
    if (const std::string name = arguments.name + stored.name;
        !arguments.replace && taken.contains(name)) {
      return absl::AlreadyExistsError(absl::StrCat(Quote(name), " exists already; add --replace"));
    }
    total += stored.type.bytes();
  }
  ProgressBar bar(arguments.source);
  int64_t done = 0;
  size_t kept = 0;
  for (const StoredTensor& stored : checkpoint.tensors) {
    const auto progress = [&](int64_t sent, int64_t /*size*/) { bar(done + sent, total); };
    const absl::StatusOr<Tensor> tensor =
        workspace.Upload(stored, {arguments.name + stored.name, arguments.replace}, progress);
    if (!tensor.ok()) {
      return Within(
          absl::StrCat("only ", kept, " of ", checkpoint.tensors.size(), " tensors were put"),
          tensor.status());
    }
    done += stored.type.bytes();
    ++kept;
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Put(const Arguments& arguments) {
  TENFOLD_ASSIGN_OR_RETURN(const Workspace workspace, Workspace::Connect(arguments));
  if (arguments.name.ends_with('/')) return PutAll(workspace, arguments);
  if (!arguments.include.empty()) return Invalid("--include goes with a name that ends in a slash");
  TENFOLD_ASSIGN_OR_RETURN(const StoredTensor stored, workspace.Pick(arguments.source));
  ProgressBar bar(arguments.source);
  return workspace.Upload(stored, {arguments.name, arguments.replace}, std::ref(bar)).status();
}

absl::Status Load(const Arguments& arguments) {
  TENFOLD_ASSIGN_OR_RETURN(const Workspace workspace, Workspace::Connect(arguments));
  const LoadOptions load{.device = arguments.device,
                         .include = arguments.include,
                         .prefix = arguments.name,
                         .replace = arguments.replace,
                         .opaque = workspace.opaque()};
  return workspace.client().Load(arguments.source, load, Interruptible()).status();
}

absl::Status Get(const Arguments& arguments) {
  TENFOLD_ASSIGN_OR_RETURN(const Workspace workspace, Workspace::Connect(arguments));
  TENFOLD_ASSIGN_OR_RETURN(const auto names, NamesFor(workspace.client(), arguments.name));
  const bool several = arguments.name.ends_with('/') && names != std::vector{arguments.name};
  if (several && !arguments.outputs.empty() &&
      !HasExtension(arguments.outputs[0], ".safetensors")) {
    return Invalid("the tensors under ", Quote(arguments.name), " go into one .safetensors file");
  }
  std::vector<Result> results;
  for (const std::string& name : names) {
    TENFOLD_ASSIGN_OR_RETURN(Tensor tensor, workspace.client().Get(name));
    results.push_back({several ? name.substr(arguments.name.size()) : name, std::move(tensor)});
  }
  return Deliver(results, arguments.outputs);
}

absl::Status List(const Arguments& arguments) {
  TENFOLD_ASSIGN_OR_RETURN(const Workspace workspace, Workspace::Connect(arguments));
  TENFOLD_ASSIGN_OR_RETURN(const auto tensors, workspace.client().List());
  for (const auto& [name, type] : tensors) {
    absl::PrintF("%s\t%s\t%s\t%d bytes\n", Printable(name), NameOf(type.dtype),
                 ToString(type.shape), type.bytes());
  }
  return absl::OkStatus();
}

absl::Status Remove(const Arguments& arguments) {
  TENFOLD_ASSIGN_OR_RETURN(const Workspace workspace, Workspace::Connect(arguments));
  if (!arguments.recursive) {
    absl::Status status = workspace.client().Remove(arguments.name);
    if (!absl::IsNotFound(status) || !arguments.name.ends_with('/')) return status;
    return absl::NotFoundError(absl::StrCat(status.message(), "; -r removes all under a prefix"));
  }
  TENFOLD_ASSIGN_OR_RETURN(const auto names, NamesFor(workspace.client(), arguments.name));
  for (const std::string& name : names) TENFOLD_RETURN_IF_ERROR(workspace.client().Remove(name));
  return absl::OkStatus();
}

}  // namespace tenfold::cli
