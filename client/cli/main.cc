#include <cstdio>
#include <map>
#include <print>
#include <ranges>

#include "CLI/CLI.hpp"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/synchronization/mutex.h"
#include "commands.h"
#include "deliver.h"
#include "interrupt.h"
#include "tenfold/core/status.h"
#include "tenfold/kernels/plan/op_table.h"
#include "workspace.h"

namespace tenfold::cli {
namespace {

// CLI11 by itself would read a zero-padded number as octal.
std::string AsDecimal(const std::string& text) {
  int64_t number = 0;
  if (!absl::SimpleAtoi(text, &number))
    throw CLI::ValidationError(Quote(text) + " is not an integer");
  return std::to_string(number);
}

// Each use of the option takes one word, so that it never swallows a positional argument.
template <class T>
CLI::Option* AddList(CLI::App& command, const char* name, std::vector<T>& values,
                     const char* help) {
  CLI::Option* option = command.add_option(name, values, help)->allow_extra_args(false);
  return std::is_integral_v<T> ? option->delimiter(',')->transform(AsDecimal) : option;
}

void AddOutput(CLI::App& command, Arguments& a, bool can_be_state) {
  CLI::Option* output = AddList(command, "-o,--output", a.outputs,
                                "A .npy, .safetensors or .csv file, or -; without it, prints");
  if (can_be_state) {
    command.add_flag("--as-state", a.as_state, "Write the partial state, for merge")->needs(output);
  }
}

std::string ListOfOps() {
  std::string text = "Ops:";
  for (const auto line : OpTable() | std::views::chunk(7)) {
    text += "\n ";
    for (const OpInfo& op : line) absl::StrAppend(&text, " ", op.name);
  }
  return text;
}

void AddReduction(CLI::App& command, Arguments& a) {
  command.footer(ListOfOps());
  command.add_option("OP", a.ops, "An op, or several: mean,var,amax")->required();
  command.add_option("SOURCE", a.source, "FILE, FILE:TENSOR, - or a name on the server")
      ->required();
  AddList(command, "--dim,--axis", a.dims, "The dims to reduce, such as 0,2; by default all");
  command.add_flag("--keepdim,--keepdims", a.keepdim, "Keep the reduced dims, with size 1");
  command.add_option("--correction,--ddof", a.parameters.correction,
                     "For var and std; 1 by default");
  command.add_option("--p", a.parameters.p, "For norm; 2 by default");
  command.add_option("--k", a.parameters.k, "For kthvalue, from 1")->transform(AsDecimal);
  AddList(command, "--q", a.parameters.q, "For quantile, such as 0.5,0.99")->delimiter(',');
  command.add_option("--interpolation", a.parameters.interpolation,
                     "For quantile: linear (the default), lower, higher, nearest or midpoint");
  command
      .add_option("--bins", a.parameters.bins, "For histogram and approx_quantile; 10 by default")
      ->transform(AsDecimal);
  AddList(command, "--range", a.parameters.range, "LOW,HIGH of the bins; by default the input's")
      ->delimiter(',');
  command.add_option("--edges", a.edges,
                     "In place of --bins: a list such as 0,1,5, or a .npy file");
  command.add_option("--dtype", a.dtype, "Cast each element to this first");
  command.add_option("--where", a.where, "A bool mask of the elements to take");
  command.add_option("--weights", a.weights, "A weight for each element");
  command.add_option("--minus", a.minus, "Subtract this tensor or number first");
  command.add_flag("--abs", a.abs, "Take magnitudes, after --minus");
  CLI::Option* whole = AddList(command, "--whole-shape", a.whole_shape,
                               "SOURCE is a piece of a tensor of this shape");
  whole->needs(
      AddList(command, "--start", a.start, "Where in that tensor it starts")->needs(whole));
}

// Says how to spell what the parser did not understand, where that is a common slip.
std::string ExplainSlip(const CLI::App& app, const std::vector<std::string>& words) {
  if (app.get_subcommands().empty()) {
    const auto name = [](std::string* out, const CLI::App* command) {
      *out += command->get_name();
    };
    const std::vector<std::string> unknown = app.remaining();
    return absl::StrCat(
        unknown.empty() ? "a command is missing" : Quote(unknown[0]) + " is no command",
        "; the commands are ", absl::StrJoin(app.get_subcommands({}), ", ", name));
  }
  if (app.remaining(/*recurse=*/true).empty()) return "";
  const auto is_number = [](const std::string& word) { return NumberIn(word).has_value(); };
  for (auto word = words.begin(); word != words.end(); ++word) {
    if (word->ends_with(',')) return "a list is one word, as in mean,std";
    const std::vector numbers(word + 1, std::find_if_not(word + 1, words.end(), is_number));
    const bool has_first = word->contains('=');
    if (!word->starts_with("--") || numbers.size() < (has_first ? 1U : 2U)) continue;
    return absl::StrCat("a list is one word, as in ", *word, has_first ? "," : " ",
                        absl::StrJoin(numbers, ","));
  }
  return "";
}

// Before any work is done for them.
absl::Status CheckOutputs(const Arguments& a) {
  for (const std::string& path : a.outputs) {
    TENFOLD_ASSIGN_OR_RETURN(const FileFormat format, FormatOf(path));
    if (a.as_state && format == FileFormat::kCsv) {
      return Invalid("merge could not read a state from ", Quote(path), "; write .npy");
    }
  }
  return absl::OkStatus();
}

int Main(int argc, char** argv) {
  Arguments a;
  CLI::App app("Reduces tensors on a Tenfold server.", "tenfold");
  app.set_version_flag("--version", TENFOLD_VERSION);
  app.require_subcommand(1)->fallthrough();
  app.add_option("--server", a.server, "HOST:PORT or unix:PATH; by default 127.0.0.1:50051")
      ->envname("TENFOLD_SERVER");
  app.add_option("--token", a.token, "Others can see a command line; prefer the variable")
      ->envname("TENFOLD_TOKEN");
  app.add_flag("--tls", a.tls, "Use TLS, trusting the system's authorities")
      ->envname("TENFOLD_TLS");
  app.add_option("--tls-ca", a.tls_ca, "Use TLS, trusting the certificates in this PEM file")
      ->envname("TENFOLD_TLS_CA");
  app.add_option("--device", a.device, "Where files go: cpu or cuda:N; by default a GPU if any");
  app.add_option("--opaque", a.opaque,
                 "The dtype of files whose items NumPy cannot name, such as bfloat16");

  std::map<const CLI::App*, absl::Status (*)(const Arguments&)> handlers;
  const auto add = [&](const char* name, auto handler, const char* help) -> CLI::App& {
    CLI::App* command = app.add_subcommand(name, help);
    handlers[command] = handler;
    return *command;
  };
  const auto add_include = [&](CLI::App& command) {
    AddList(command, "--include", a.include,
            "Only the tensors with this name or pattern; repeatable");
  };
  CLI::App& put = add("put", Put, "Keep a file's tensor on the server under a name");
  put.add_option("NAME", a.name, "With a slash at its end, a prefix for all the file's tensors")
      ->required();
  put.add_option("FILE", a.source, "FILE or FILE:TENSOR")->required();
  CLI::App& load = add("load", Load, "Have the server read a file under its --data-root");
  load.add_option("PATH", a.source, "A file, or a checkpoint's index or folder")->required();
  load.add_option("--prefix", a.name, "What to put before each tensor's name");
  for (CLI::App* command : {&put, &load}) {
    add_include(*command);
    command->add_flag("--replace", a.replace, "Take names over that are in use");
  }
  CLI::App& get = add("get", Get, "Print a named tensor, or write it to a file");
  get.add_option("NAME", a.name, "With a slash at its end, all that start with it")->required();
  AddList(get, "FILE,-o,--output", a.outputs, "A .npy, .safetensors or .csv file to write, or -");
  add("ls", List, "List the named tensors");
  CLI::App& remove = add("rm", Remove, "Remove a name");
  remove.add_option("NAME", a.name)->required();
  remove.add_flag("-r,--recursive", a.recursive, "If NAME ends in a slash, all that start with it");
  CLI::App& describe = add("describe", Describe, "Print statistics of each tensor of a checkpoint");
  describe.add_option("FILE", a.source, "A .npy or safetensors file, an index or a folder")
      ->required();
  describe.add_option("--against", a.against, "Add the errors against this checkpoint");
  describe.add_flag("--json", a.json, "Print an object by tensor name");
  add_include(describe);
  add("health", Health, "Exit with 0 if the server is serving");
  CLI::App& reduce = add("reduce", Reduce, "Reduce a tensor");
  AddReduction(reduce, a);
  AddOutput(reduce, a, /*can_be_state=*/true);
  CLI::App& backward = add("backward", Backward, "Compute the gradient of a reduction's input");
  AddReduction(backward, a);
  AddOutput(backward, a, /*can_be_state=*/false);
  AddList(backward, "--grad", a.gradients, "The gradient of each floating result; by default ones");
  backward.add_option("--state", a.state,
                      "The merged state of the tensor that SOURCE is a piece of");
  CLI::App& merge = add("merge", Merge, "Join partial states into results");
  merge.add_option("STATE", a.states, "Files or names, from --as-state")->required();
  AddOutput(merge, a, /*can_be_state=*/true);
  // An unset shell variable must not pass for an option that was left out.
  for (int i = 1; i < argc; ++i) {
    if (*argv[i] == 0)
      throw std::invalid_argument("the argument after " + Quote(argv[i - 1]) + " is empty");
  }
  app.failure_message([&](const CLI::App* failed, const CLI::Error& error) {
    const std::string slip = ExplainSlip(app, {argv + 1, argv + argc});
    if (slip.empty()) return CLI::FailureMessage::simple(failed, error);
    return absl::StrCat("tenfold: ", Printable(slip), "\n");
  });
  CLI11_PARSE(app, argc, argv);
  CancelOnInterrupt();

  // Debian builds Abseil with its deadlock detector on, which slows every lock in gRPC.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  absl::Status status = CheckOutputs(a);
  if (status.ok()) status = handlers.at(app.get_subcommands().front())(a);
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
    status.Update(absl::DataLossError("standard output is closed or full"));
  }
  if (!status.ok()) std::println(stderr, "tenfold: {}", Printable(std::string(status.message())));
  return status.ok() ? 0 : 1;
}

}  // namespace
}  // namespace tenfold::cli

int main(int argc, char** argv) {
  try {
    return tenfold::cli::Main(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "tenfold: %s\n", error.what());
    return 1;
  }
}
