#include <fmt/core.h>

#include <csignal>
#include <future>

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

struct Flags {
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
      return 137;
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

// What a person must be told beside the guest's own output.
std::string remarks(const Result& result, const Limits& limits, bool saving) {
  std::string text;
  const auto add = [&](const std::string& line) { text += "mayfly: " + line + "\n"; };
  for (const Finding& finding : result.findings) add(describe(finding));
  if (result.status == Status::rejected)
    add("rejected: nothing ran\n  fix: " + result.findings.front().fix);
  for (const std::string& warning : result.warnings) add("warning: " + warning);
  for (const OmittedFile& file : result.files_omitted) {
    if (saving) add(fmt::format("warning: {} is not returned: {}", quote(file.path), file.reason));
  }
  if (!saving && !result.results.empty()) add("the run drew plots; --out DIR saves them");
  if (result.status == Status::timeout)
    add(fmt::format("timeout: stopped after {:.1f}s", result.wall_ms / 1000));
  if (result.status == Status::memory_limit)
    add("memory_limit: killed at " + format_size(limits.memory));
  if (result.status == Status::output_limit)
    add("output_limit: stopped at " + format_size(limits.output));
  if (result.signal) add(fmt::format("ended by signal {}", *result.signal));
  return text;
}

// The returned files, and each plot under a name that none of them has.
std::vector<File> files_to_save(const Result& result) {
  std::vector<File> files = result.files;
  int number = 0;
  for (const Bundle& bundle : result.results) {
    if (!bundle.forms.contains("image/png")) continue;
    std::string name;
    do {
      name = fmt::format("figure-{}.png", ++number);
    } while (std::ranges::count(result.files, name, &File::path) > 0);
    files.push_back({name, bundle.forms.at("image/png")});
  }
  return files;
}

// Prints until the queue closes. If stdout's reader has gone, the run is stopped, as by SIGPIPE.
Expected<int> print_output(OutputQueue& queue, const std::stop_source& stop) {
  while (const auto chunk = queue.pop()) {
    const bool out = chunk->stream == Stream::out;
    if (write_all(out ? STDOUT_FILENO : STDERR_FILENO, chunk->bytes) || !out) continue;
    const int error = errno;
    stop.request_stop();
    if (error == EPIPE) return 128 + SIGPIPE;
    return fail("unwritable_file", "cannot write to standard output: " + errno_text(error),
                "Send it somewhere with room.");
  }
  return 0;
}

// Runs the request, with all that is to be printed going to the queue. The container is gone after.
Expected<int> run_into(OutputQueue& queue, const Flags& flags, Runner runner,
                       const Request& request, const Fd& out, const std::stop_token& stop) {
  const OutputCallback relay = [&](Stream stream, std::string_view bytes) {
    queue.push(stream, bytes);
  };
  const auto result = runner.run(request, flags.json ? OutputCallback() : relay, stop);
  if (!result) return failure(result);
  Expected<int> code = exit_code(*result);
  for (const File& file : out ? files_to_save(*result) : std::vector<File>()) {
    if (const auto saved = save_file(out, file); !saved) code = failure(saved);
  }
  if (flags.json && code) queue.push(Stream::out, to_json(*result) + "\n");
  if (!flags.json)
    queue.push(Stream::err, remarks(*result, spec_of(runner.policy()).limits, !flags.out.empty()));
  return code;
}

Expected<int> run(const Flags& flags, const std::vector<std::string>& args) {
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
    // Nobody reads our output, and nothing is left to clean up.
    if (signals.caught() != 0) _exit(128 + signals.caught());
  }
  if (signals.caught() != 0) return 128 + signals.caught();
  const Expected<int> printed = printing.get();
  return printed == 0 ? code : printed;
}

}  // namespace

Command run_command() {
  const auto flags = std::make_shared<Flags>();
  RequestFlags& request = flags->request;
  Command command{
      "run",
      "Run code in a new sandbox; the program's own arguments go after --",
      {value("FILE", request.source, "The code's file, or - for standard input"),
       value("-c", request.code, "The code itself"),
       value("--request", request.request, "A whole request as a JSON file, or -"),
       policy_option(flags->policy),
       value("--language", request.language, "Default: by the file's ending, else python"),
       value("--timeout", request.timeout, "Such as 5s; at most the policy's"),
       values("--file", request.files, "A file or folder to put in the workspace; may be repeated"),
       value("--out", flags->out, "A folder for the files and plots that the code makes"),
       value("--audit", flags->audit, "An audit log to append the run to"),
       flag("--json", flags->json, "Print the result as JSON")},
      [flags](const auto& args) { return run(*flags, args); },
      true};
  flags->engine.add_to(command);
  return command;
}

}  // namespace mayfly::cli
