#include <algorithm>

#include "base/json.hpp"
#include "request/limits.hpp"
#include "runner/execution.hpp"
#include "targets.hpp"

namespace mayfly::fuzz {

namespace {

// A sandbox that says the bytes, a few at a time, and ends.
class Script : public Lease {
 public:
  explicit Script(std::string_view bytes) : left_(bytes) {}

  [[nodiscard]] const std::string& id() const override { return id_; }
  [[nodiscard]] const SandboxSpec& spec() const override { return spec_; }
  [[nodiscard]] int fd() const override { return -1; }
  bool read(std::string& bytes) override {
    const std::string_view part = left_.substr(0, 61);
    left_.remove_prefix(part.size());
    bytes += part;
    return !part.empty();
  }
  std::size_t write(std::string_view bytes) override { return bytes.size(); }
  [[nodiscard]] std::string diagnostics() const override { return {}; }
  Expected<MemoryKill> killed_for_memory(OomCheck /*suspicion*/) override { return MemoryKill::no; }
  Expected<std::chrono::nanoseconds> cpu_time(const std::stop_token& /*stop*/) override {
    return 0ns;
  }
  void expect_clean_exit() override {}

 private:
  std::string_view left_;
  std::string id_;
  SandboxSpec spec_;
};

}  // namespace

void guest_frames(std::string_view bytes) {
  static const Policy small =
      *Policy::parse("{version: 1, limits: {output: 1k, files: 1k}}", "fuzz");
  const PolicySpec& spec = spec_of(small);
  for (const char* language : {"python", "c"}) {
    Sandbox sandbox(std::make_unique<Script>(bytes), spec.network);
    const Request request{.stdin_data = "input"};
    Input input(request);
    Result result;
    if (!execute(sandbox, {spec, spec.languages.at(language), request, "", input, {}, {}, {}},
                 result))
      continue;
    std::size_t total = 0;
    for (const File& file : result.files) {
      require(is_workspace_path(file.path), "a returned file is in the workspace");
      total += file.content.size();
    }
    require(std::max({total, result.stdout_data.size(), result.stderr_data.size()}) <= kib,
            "the host counts bytes");
    require(parse_json(to_json(result)).has_value(), "a result is JSON");
  }
  wire::Tunnels tunnels([](wire::Type /*type*/, const std::string& /*payload*/) {},
                        [] { return Fd(dup(STDERR_FILENO)); });
  wire::FrameReader reader(wire::max_guest_frame);
  reader.feed(bytes);
  for (auto frame = reader.next();
       frame && wire::Tunnels::handles(frame->type) && tunnels.take(*frame); frame = reader.next())
    require(tunnels.size() <= 4 * wire::max_tunnels, "tunnels are counted");
}

}  // namespace mayfly::fuzz
