#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <future>

#include "base/exit_code.hpp"
#include "base/fail.hpp"
#include "base/finding_json.hpp"
#include "base/output_queue.hpp"
#include "base/text.hpp"
#include "base/time.hpp"
#include "base/write_all.hpp"
#include "cli/command.hpp"
#include "cli/out_folder.hpp"
#include "cli/run_request.hpp"
#include "cli/signals.hpp"
#include "policy/spec.hpp"

namespace mayfly::cli {
namespace {

struct RunFlags {
  RequestFlags request;
  EngineFlags engine;
  std::string policy = "default";
  std::string out;
  std::optional<std::string> audit;
  bool json = false;
};

int exit_code(const Result& result) {
  switch (result.status) {
    case Status::rejected:
      return 126;
    case Status::memory_limit:
      return exit_code_for_signal(SIGKILL);
    case Status::output_limit:
      return 123;
    case Status::timeout:
      return 124;
    case Status::compile_error:
      return 1;
    default:
      return result.exit_code.value_or(1);
  }
}

std::string memory_remark(const Result& result, const Request& request, const Limits& limits) {
  if (request.memory_bytes && !result.stopped_compiling) {
    return "memory_limit: needed more than the request's " + format_size({*request.memory_bytes});
  }
  return "memory_limit: killed at " + format_size(limits.memory);
}

// Returns the lines that follow the guest's own output on stderr.
std::string remarks(const Result& result, const Request& request, const Limits& limits,
                    const RunFlags& flags) {
  std::string text;
  const auto add = [&](const std::string& line) { text += "mayfly: " + line + "\n"; };
  for (const Finding& finding : result.findings) add(describe(finding));
  if (result.status == Status::rejected) {
    add("rejected: nothing ran\n  fix: " + result.findings.front().fix);
  }
  for (const std::string& warning : result.warnings) add("warning: " + warning);
  if (!flags.out.empty()) {
    for (const OmittedFile& file : result.files_omitted) {
      add(fmt::format("warning: {} is not returned: {}", quote(file.path), file.reason));
    }
  } else if (!result.results.empty()) {
    add("the run drew plots; --out DIR saves them");
  }
  if (result.status == Status::timeout) {
    add(fmt::format("timeout: stopped after {:.1f}s", result.wall_ms / 1000));
  } else if (result.status == Status::memory_limit) {
    add(memory_remark(result, request, limits));
  } else if (result.status == Status::output_limit) {
    add("output_limit: stopped at " + format_size(limits.output));
  }
  if (result.signal) add(fmt::format("ended by signal {}", *result.signal));
  return text;
}

// Lists the returned files, and each plot under a name that no returned file has.
std::vector<File> files_to_save(const Result& result) {
  std::vector<File> files = result.files;
  int number = 0;
  for (const Bundle& bundle : result.results) {
    if (!bundle.forms.contains("image/png")) continue;
    std::string name;
    do {
      ++number;
      name = fmt::format("figure-{}.png", number);
    } while (std::ranges::count(result.files, name, &File::path) > 0);
    files.push_back({name, bundle.forms.at("image/png")});
  }
  return files;
}

// Saves as many of the files as it can, and returns the last failure.
Expected<void> save_files(const Fd& folder, const Result& result) {
  Expected<void> outcome;
  for (const File& file : files_to_save(result)) {
    const auto saved = save_file(folder, file);
    if (!saved) outcome = saved;
  }
  return outcome;
}

// Prints until the queue closes, and then returns 0. If stdout's reader has gone, it stops the run
// and returns the exit code of a death by SIGPIPE. A failure to write to stderr is ignored.
Expected<int> print_output(OutputQueue& queue, const std::stop_source& stop) {
  while (const auto chunk = queue.pop()) {
    if (chunk->stream == Stream::err) {
      write_all(STDERR_FILENO, chunk->bytes);
    } else if (!write_all(STDOUT_FILENO, chunk->bytes)) {
      const int error = errno;
      stop.request_stop();
      if (error == EPIPE) return exit_code_for_signal(SIGPIPE);
      return fail("unwritable_file", "cannot write to standard output: " + errno_text(error),
                  "Send it somewhere with room.");
    }
  }
  return 0;
}

// Runs the request and returns the exit code. All that is to be printed goes to the queue. The
// runner is passed by value, so that its sandbox is gone before the caller waits for the printing.
Expected<int> run_into(OutputQueue& queue, const RunFlags& flags, Runner runner,
                       const Request& request, const Fd& out, const std::stop_token& stop) {
  OutputCallback on_output;
  if (!flags.json) {
    on_output = [&](Stream stream, std::string_view bytes) { queue.push(stream, bytes); };
  }
  const auto result = runner.run(request, on_output, stop);
  if (!result) return failure(result);
  const auto saved = out ? save_files(out, *result) : Expected<void>();
  if (!flags.json) {
    queue.push(Stream::err, remarks(*result, request, spec_of(runner.policy()).limits, flags));
  }
  if (!saved) return failure(saved);
  if (flags.json) queue.push(Stream::out, to_json(*result) + "\n");
  return exit_code(*result);
}

Expected<int> run(const RunFlags& flags, const std::vector<std::string>& args) {
  auto options = flags.engine.options();
  if (!options) return failure(options);
  if (flags.audit == "") return fail("usage", "--audit is empty", "Name a file.");
  options->audit_file = flags.audit.value_or("");
  const auto policy = Policy::load(flags.policy);
  if (!policy) return failure(policy);
  const auto request = build_request(flags.request, args, *policy);
  if (!request) return failure(request);
  const auto out = flags.out.empty() ? Expected<Fd>() : open_out_folder(flags.out);
  if (!out) return failure(out);

  std::stop_source stop;
  const Signals signals([&] { stop.request_stop(); });
  OutputQueue queue;
  auto printing = std::async(std::launch::async, print_output, std::ref(queue), stop);
  Expected<int> code;
  {
    const OutputQueue::Closer closer(&queue);
    code = run_into(queue, flags, Runner(*policy, *options), *request, *out, stop.get_token());
  }
  while (printing.wait_for(100ms) != std::future_status::ready) {
    // Printing blocks while nobody reads the output. The sandbox is gone, so exiting is safe.
    if (signals.caught() != 0) _exit(exit_code_for_signal(signals.caught()));
  }
  if (signals.caught() != 0) return exit_code_for_signal(signals.caught());
  const Expected<int> printed = printing.get();
  if (!printed) return failure(printed);
  if (*printed != 0) return *printed;
  return code;
}

}  // namespace

Command run_command() {
  const auto flags = std::make_shared<RunFlags>();
  RequestFlags& request = flags->request;
  Command command{
      .name = "run",
      .help = "Run code in a new sandbox; the program's own arguments go after --",
      .options = {value("FILE", request.source, "The code's file, or - for standard input"),
                  value("-c", request.code, "The code itself"),
                  value("--request", request.request, "A whole request as a JSON file, or -"),
                  policy_option(flags->policy),
                  value("--language", request.language,
                        "Default: by the file's ending, else python"),
                  value("--timeout", request.timeout, "Such as 5s; at most the policy's"),
                  values("--file", request.files,
                         "A file or folder to put in the workspace; may be repeated"),
                  value("--out", flags->out,
                        "A folder for the files and plots that the code makes"),
                  value("--audit", flags->audit, "An audit log to append the run to"),
                  flag("--json", flags->json, "Print the result as JSON")},
      .run = [flags](const auto& args) { return run(*flags, args); },
      .takes_rest = true};
  flags->engine.add_with_pull_to(command);
  return command;
}

}  // namespace mayfly::cli
