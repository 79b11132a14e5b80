// Takes a checkpoint through the server a little at a time.

#include <fnmatch.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <print>
#include <ranges>

#include "../commands.h"
#include "../progress_bar.h"
#include "../workspace.h"
#include "absl/strings/str_format.h"
#include "measure.h"
#include "tenfold/core/checkpoint.h"
#include "tenfold/core/status.h"

namespace tenfold::cli {
namespace {

// Small tensors go together, to save calls; but few enough to stay in the caches.
constexpr int64_t kGroupBytes = 16 << 20;
constexpr size_t kMostInGroup = 1024;

struct Subject {
  StoredTensor ours;
  std::optional<StoredTensor> theirs;
  Description description;

  int64_t count() const { return ElementCount(ours.type.shape); }
  int64_t element_bytes() const {
    return SizeOf(ours.type.dtype) + (theirs ? SizeOf(theirs->type.dtype) : 0) + 1;  // And a mask.
  }
};

// Gives the other checkpoint's tensors that found no partner.
std::vector<StoredTensor> Pair(const Checkpoint& other, std::vector<Subject>& subjects) {
  std::map<std::string, const StoredTensor*> unpaired;
  for (const StoredTensor& tensor : other.tensors) {
    // The name of a .npy file says nothing.
    const bool any_name = subjects.size() == 1 && other.tensors.size() == 1 &&
                          (tensor.is_whole_file || subjects[0].ours.is_whole_file);
    unpaired[any_name ? subjects[0].ours.name : tensor.name] = &tensor;
  }
  for (Subject& subject : subjects) {
    const auto node = unpaired.extract(subject.ours.name);
    std::string& why = subject.description.why_no_difference;
    if (!node) {
      why = "not in the other";
    } else if (!node.mapped()->unknown_dtype.empty()) {
      why = "the other's dtype is " + Quote(node.mapped()->unknown_dtype);
    } else if (node.mapped()->type.shape != subject.ours.type.shape) {
      why = "the other's shape is " + ToString(node.mapped()->type.shape);
    } else {
      subject.theirs = *node.mapped();
    }
  }
  std::vector<StoredTensor> alone;
  for (const StoredTensor* tensor : unpaired | std::views::values) alone.push_back(*tensor);
  return alone;
}

// Whether the command asks for tensors of this name.
bool IsAskedFor(const std::string& name, const Arguments& arguments) {
  const auto matches = [&](const std::string& pattern) {
    return pattern == name || fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
  };
  return matches(SplitSource(arguments.source).pattern.value_or("*")) &&
         (arguments.include.empty() || std::ranges::any_of(arguments.include, matches));
}

// Notes in `report` the tensors that it leaves out.
absl::StatusOr<std::vector<Subject>> SubjectsOf(const Workspace& workspace,
                                                const Arguments& arguments, Report& report) {
  TENFOLD_ASSIGN_OR_RETURN(Checkpoint checkpoint, workspace.OpenFile(arguments.source));
  TENFOLD_RETURN_IF_ERROR(KeepMatching(arguments.include, checkpoint));
  std::vector<Subject> subjects;
  subjects.reserve(checkpoint.tensors.size());
  for (const StoredTensor& tensor : checkpoint.tensors) {
    subjects.push_back({tensor, {}, {tensor.name, tensor.type}});
  }
  if (!arguments.against.empty()) {
    TENFOLD_ASSIGN_OR_RETURN(const Checkpoint other, workspace.OpenFile(arguments.against));
    report.only_in_other = Pair(other, subjects);
    std::erase_if(report.only_in_other,
                  [&](const StoredTensor& tensor) { return !IsAskedFor(tensor.name, arguments); });
  }
  report.skipped = std::erase_if(subjects, [](const Subject& subject) {
    const absl::Status status = subject.ours.CheckDType();
    if (!status.ok()) std::println(stderr, "tenfold: skipped: {}", std::string(status.message()));
    return !status.ok();
  });
  return subjects;
}

class Describer {
 public:
  Describer(const Workspace& workspace, const Arguments& arguments)
      : workspace_(workspace), draws_(!arguments.json), bar_(arguments.source) {}

  absl::Status Run(std::span<Subject> subjects) {
    TENFOLD_ASSIGN_OR_RETURN(const ServerInfo info, workspace_.client().Info());
    int64_t free = info.memory_limit - info.memory_used;
    for (const GpuInfo& gpu : info.gpus) free = std::min(free, gpu.memory_limit - gpu.memory_used);
    constexpr int64_t kUploadBytes = 3 << 20;
    const int64_t room = std::clamp<int64_t>((free - kUploadBytes) / 4, 1 << 16, 1 << 30);
    for (const Subject& subject : subjects) total_ += subject.ours.type.bytes();
    while (!subjects.empty()) {
      size_t taken = 0;
      for (int64_t bytes = 0; taken < std::min(subjects.size(), kMostInGroup); ++taken) {
        constexpr int64_t kHandleBytes = 4 << 10;
        bytes += subjects[taken].count() * subjects[taken].element_bytes() + kHandleBytes;
        if (bytes > (taken == 0 ? room : std::min(room, kGroupBytes))) break;
      }
      TENFOLD_RETURN_IF_ERROR(taken > 0 ? RunWhole(subjects.first(taken))
                                        : RunInPieces(subjects[0], room));
      subjects = subjects.subspan(std::max<size_t>(taken, 1));
    }
    return absl::OkStatus();
  }

 private:
  absl::Status RunWhole(std::span<Subject> group) {
    std::vector<StoredTensor> wanted[2];
    for (const Subject& subject : group) {
      wanted[0].push_back(subject.ours);
      if (subject.theirs) wanted[1].push_back(*subject.theirs);
    }
    TENFOLD_ASSIGN_OR_RETURN(const std::vector<Tensor> ours, workspace_.Bring(wanted[0]));
    TENFOLD_ASSIGN_OR_RETURN(const std::vector<Tensor> theirs, workspace_.Bring(wanted[1]));
    for (size_t i = 0, paired = 0; i < group.size(); ++i) {
      TENFOLD_RETURN_IF_ERROR(Describe(group[i], {1, [&](int64_t) { return ours[i]; }},
                                       {1, [&](int64_t) { return theirs[paired]; }}));
      paired += group[i].theirs ? 1 : 0;
    }
    return absl::OkStatus();
  }

  absl::Status RunInPieces(Subject& subject, int64_t room) {
    if (subject.theirs && subject.theirs->column_major != subject.ours.column_major) {
      return Invalid(Quote(subject.ours.name),
                     " does not fit the server's memory, and is compared ",
                     "in pieces only if both files are in C order or both in Fortran order");
    }
    const int64_t length = room / subject.element_bytes();
    const int64_t count = CeilDiv(subject.count(), length);
    const int64_t passes = 1 + (draws_ ? 1 : 0) + (subject.theirs ? 2 : 0);
    int64_t fetched = 0;
    const auto get = [&](StoredTensor piece, int64_t index) {
      bar_(done_ + subject.ours.type.bytes() / (passes * count) * fetched++, total_);
      piece.offset += index * length * SizeOf(piece.type.dtype);
      piece.type.shape = {std::min(length, subject.count() - index * length)};
      return workspace_.Upload(piece);
    };
    return Describe(subject, {count, [&](int64_t index) { return get(subject.ours, index); }},
                    {count, [&](int64_t index) { return get(subject.theirs.value(), index); }});
  }

  absl::Status Describe(Subject& subject, const Pieces& ours, const Pieces& theirs) {
    const Client& client = workspace_.client();
    Description& description = subject.description;
    TENFOLD_RETURN_IF_ERROR(Measure(client, ours, description));
    if (draws_) TENFOLD_RETURN_IF_ERROR(AddHistogram(client, ours, description));
    if (subject.theirs) {
      TENFOLD_ASSIGN_OR_RETURN(description.difference, Compare(client, ours, theirs));
    }
    bar_(done_ += subject.ours.type.bytes(), total_);
    return absl::OkStatus();
  }

  const Workspace& workspace_;
  const bool draws_;
  ProgressBar bar_;
  int64_t done_ = 0, total_ = 0;
};

}  // namespace

absl::Status Describe(const Arguments& arguments) {
  TENFOLD_ASSIGN_OR_RETURN(const Workspace workspace, Workspace::Open(arguments, {}));
  Report report{.compared = !arguments.against.empty()};
  TENFOLD_ASSIGN_OR_RETURN(std::vector<Subject> subjects, SubjectsOf(workspace, arguments, report));
  TENFOLD_RETURN_IF_ERROR(Describer(workspace, arguments).Run(subjects));
  report.descriptions =
      subjects | std::views::transform(&Subject::description) | std::ranges::to<std::vector>();
  // Layer 2 comes before layer 10.
  std::ranges::stable_sort(report.descriptions, [](const Description& a, const Description& b) {
    return strverscmp(a.name.c_str(), b.name.c_str()) < 0;
  });
  const bool colour = isatty(STDOUT_FILENO) != 0 && std::getenv("NO_COLOR") == nullptr;
  absl::PrintF("%s", arguments.json ? AsJson(report) : AsTable(report, colour));
  return absl::OkStatus();
}

}  // namespace tenfold::cli
