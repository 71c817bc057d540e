// Plays the bytes to the host as a supervisor's frames, during a run and during file requests.

#include <unistd.h>

#include <algorithm>

#include "base/json.hpp"
#include "base/text.hpp"
#include "plan/resolve.hpp"
#include "request/limits.hpp"
#include "runner/execution.hpp"
#include "runner/tool_broker.hpp"
#include "runner/workspace_copy.hpp"
#include "sandbox/folder_watcher.hpp"
#include "targets.hpp"
#include "wait_for_exit.hpp"
#include "wire/metadata.hpp"

namespace mayfly::fuzz {
namespace {

constexpr Bytes small_limit{kib};

// A sandbox that says hello and then the given bytes, a few at a time, and ends.
class Recording : public Lease {
 public:
  Recording(SandboxSpec spec, std::string_view bytes) : spec_(std::move(spec)) {
    wire::append_frame(bytes_, wire::Type::hello, wire::encode(wire::Hello{}));
    bytes_ += bytes;
    left_ = bytes_;
  }

  [[nodiscard]] const std::string& id() const override { return id_; }
  [[nodiscard]] const SandboxSpec& spec() const override { return spec_; }
  [[nodiscard]] int fd() const override { return -1; }

  // No read crosses the end of a frame. So a frame about a later step does not arrive before the
  // host has begun that step.
  bool read(std::string& bytes) override {
    constexpr std::size_t max_read = 61;
    if (left_in_frame_ == 0) {
      const bool has_header = left_.size() >= wire::header_size;
      left_in_frame_ = wire::header_size + (has_header ? wire::payload_size(left_) : 0);
    }
    const std::string_view part = left_.substr(0, std::min(max_read, left_in_frame_));
    left_.remove_prefix(part.size());
    left_in_frame_ -= part.size();
    bytes += part;
    return !part.empty();
  }

  std::size_t write(std::string_view bytes) override { return bytes.size(); }
  [[nodiscard]] std::string diagnostics() const override { return {}; }
  Expected<MemoryKill> killed_for_memory(OomCheck /*check*/) override { return MemoryKill::no; }
  Expected<std::chrono::nanoseconds> cpu_time(const std::stop_token& /*stop*/) override {
    return 0ns;
  }
  void expect_clean_exit() override {}

 private:
  const std::string id_;
  const SandboxSpec spec_;
  std::string bytes_;
  std::string_view left_;
  std::size_t left_in_frame_ = 0;
};

const PolicySpec& small_policy() {
  static const Policy policy =
      *Policy::parse("{version: 1, limits: {output: 1k, files: 1k}}", "fuzz");
  return spec_of(policy);
}

std::unique_ptr<Lease> recording_of(const std::string& language, std::string_view bytes) {
  const PolicySpec& policy = small_policy();
  SandboxSpec spec = *resolve(policy, policy.languages.at(language), ideal_host("runsc"));
  return std::make_unique<Recording>(std::move(spec), bytes);
}

template <class Files>
void require_safe_files(const Files& files) {
  std::int64_t total = 0;
  for (const auto& file : files) {
    require(is_workspace_path(file.path), "a returned file is in the workspace");
    total += std::ssize(file.content);
  }
  require(total <= small_limit.count, "the host counts the bytes of files");
}

Expected<std::string> check_tool_call(const ToolCall& call) {
  require(call.name == "f", "only a tool that was offered is called");
  require(call.arguments.starts_with('{'), "a tool's arguments are an object");
  return call.arguments;
}

void play_run(const std::string& language, std::string_view bytes) {
  Sandbox sandbox(recording_of(language, bytes), small_policy().network);
  const Request request{.stdin_data = "input", .tools = {{"f", "", check_tool_call}}};
  ToolBroker tools(request.tools, RunLog(nullptr, "run"));
  PipedInput piped_input(std::nullopt);
  const OutputCallback no_callback;
  const Job job{request,     small_policy().limits,
                language,    sandbox.spec().commands,
                "",          piped_input,
                no_callback, {},
                {},          &tools};
  Result result;
  if (!execute(sandbox, job, single_run_steps(job), {}, result).status) return;
  require_safe_files(result.files);
  require(
      std::max(std::ssize(result.stdout_data), std::ssize(result.stderr_data)) <= small_limit.count,
      "the host counts the bytes of output");
  require(parse_json(to_json(result)).has_value(), "a result is JSON");
}

// Two processes have the ids 1 and 2, and the three requests beside them 3, 4 and 5.
void play_requests(std::string_view bytes) {
  Sandbox sandbox(recording_of("bash", bytes), small_policy().network);
  const Command command{.program = wire::Spawn{.argv = {"cat"}}, .stdin_data = "input"};
  const auto first = sandbox.exec(command, {}, {});
  const auto second = sandbox.exec(command, {}, {});
  for (const FileInfo& entry : sandbox.list("in", 2, {}).value_or(std::vector<FileInfo>())) {
    require(entry.path.starts_with("in") && is_workspace_path(entry.path),
            "an entry is in its folder");
  }
  require_safe_files(sandbox.collect({.limit = small_limit}, {}).value_or(CollectedFiles()).files);
  require(std::ssize(sandbox.read_file("in", small_limit, {}).value_or("")) <= small_limit.count,
          "the host counts the bytes of a file");
  for (const auto* process : {&first, &second}) {
    const auto exit = wait_for_exit(***process);
    require(!exit || exit->code <= UINT8_MAX, "an exit code is in range");
  }
}

void play_workspace_copy(std::string_view bytes) {
  Sandbox sandbox(recording_of("bash", bytes), small_policy().network);
  WorkspaceCopy copy(small_limit);
  if (copy.update(sandbox, {})) std::ignore = copy.restore(sandbox, {});
  require(is_utf8(copy.describe_omissions()), "a warning is text");
}

// The watcher has the id 1, the wait for its events 2, and the two requests after that 3 and 4.
void play_watcher(std::string_view bytes) {
  const auto sandbox =
      std::make_shared<Sandbox>(recording_of("bash", bytes), small_policy().network);
  const auto watcher = FolderWatcher::start(sandbox, {.path = "/in"}, {});
  if (!watcher || !(*watcher)->await_events({})) return;
  for (const FileEvent& event :
       (*watcher)->take_events(small_limit, {}).value_or(std::vector<FileEvent>())) {
    require(event.name == "." || is_workspace_path(event.name), "an event is in its folder");
    require(event.kind <= wire::FileEvent::attributes_changed, "an event has a known kind");
  }
  for (const FileDetails& entry :
       sandbox->describe("/in", 1, {}).value_or(std::vector<FileDetails>())) {
    require(wire::is_valid_metadata(entry.metadata), "the host bounds a file's metadata");
  }
}

void play_tunnels(std::string_view bytes) {
  wire::Tunnels tunnels([](const wire::Frame& /*frame*/) {}, [] { return Fd(dup(STDERR_FILENO)); });
  wire::FrameReader reader(wire::max_guest_frame);
  reader.feed(bytes);
  while (const auto frame = reader.next()) {
    if (!tunnels.receive(*frame)) return;
    require(tunnels.size() <= wire::max_accepted_tunnels, "tunnels are counted");
  }
}

}  // namespace

void guest_frames(std::string_view bytes) {
  play_run("python", bytes);
  play_run("c", bytes);
  play_requests(bytes);
  play_workspace_copy(bytes);
  play_watcher(bytes);
  play_tunnels(bytes);
}

}  // namespace mayfly::fuzz
