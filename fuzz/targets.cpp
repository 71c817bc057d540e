#include "targets.hpp"

#include <algorithm>
#include <stdexcept>

#include "backend/docker/chunks.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "egress/http_request.hpp"
#include "egress/tls_name.hpp"
#include "mayfly/lint.hpp"
#include "request/limits.hpp"
#include "runner/execution.hpp"
#include "scan/scan.hpp"
#include "server/adapters/e2b/connect.hpp"
#include "server/adapters/e2b/multipart.hpp"

namespace mayfly::fuzz {
namespace {

void require(bool holds, const char* rule) {
  if (!holds) throw std::logic_error(std::string("broken: ") + rule);
}

void require_one_line(const std::string& text) {
  require(is_utf8(text) &&
              std::ranges::none_of(text, [](unsigned char letter) { return letter < ' '; }),
          "a message is one line of text");
}

void require_sound(const std::vector<Finding>& findings) {
  for (const Finding& finding : findings) {
    require(finding.line >= 1 && finding.column >= 1, "a finding has a place");
    require_one_line(finding.message);
  }
}

void policy(std::string_view bytes) {
  const auto parsed = Policy::parse(bytes, "fuzz");
  if (!parsed) require_one_line(parsed.error().message);
  require(parsed || !parsed.error().fix.empty(), "an error has a fix");
  require(!parsed || (parsed->timeout() <= 300s && parsed->memory_bytes() > 0),
          "limits are in range");
}

void compose(std::string_view bytes) {
  static const LintOptions options{Policy()};
  if (const auto findings = lint(bytes, "compose.yaml", options)) require_sound(*findings);
}

// A sandbox that says the bytes, a few at a time, and ends.
class Script : public Lease {
 public:
  explicit Script(std::string_view bytes) : left_(bytes) {}

  [[nodiscard]] const SandboxFacts& facts() const override { return facts_; }
  [[nodiscard]] int fd() const override { return -1; }
  bool read(std::string& bytes) override {
    const std::string_view part = left_.substr(0, 61);
    left_.remove_prefix(part.size());
    bytes += part;
    return !part.empty();
  }
  std::size_t write(std::string_view bytes) override { return bytes.size(); }
  [[nodiscard]] std::string diagnostics() const override { return {}; }
  Expected<MemoryKill> killed_for_memory(Suspicion /*suspicion*/) override {
    return MemoryKill::no;
  }
  Expected<std::chrono::nanoseconds> cpu_time(const std::stop_token& /*stop*/) override {
    return 0ns;
  }
  void expect_clean_exit() override {}

 private:
  std::string_view left_;
  SandboxFacts facts_;
};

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

void docker_stream(std::string_view bytes) {
  const auto read = [&](std::size_t step) {
    docker::Chunks chunks;
    std::string output;
    for (std::size_t at = 0; at < bytes.size(); at += step)
      chunks.take(bytes.substr(at, step), output);
    require(chunks.errors().size() <= kib, "little of stderr is kept");
    return std::pair(output, chunks.errors());
  };
  require(read(1) == read(bytes.size()) && read(7) == read(bytes.size()),
          "how it is cut does not matter");
}

void scanners(std::string_view bytes) {
  static const Policy usual;
  for (const char* file : {"main.py", "main.js"}) {
    // The second time as in a session, with the names of the first.
    scan::Names names;
    for (int times = 0; times < 2; ++times)
      require_sound(scan::scan_source(bytes, file, file, spec_of(usual), &names));
  }
}

void proxy_request(std::string_view bytes) {
  const std::string_view head = bytes.substr(0, bytes.find("\r\n\r\n"));
  const std::string_view body = bytes.substr(std::min(head.size() + 4, bytes.size()));
  require(egress::closing_response(head).ends_with("Connection: close"), "a response closes");
  for (const auto& tunnel : {std::optional<egress::Destination>(), {{"example.org", 80}}}) {
    auto request = egress::parse_proxy_request(head, tunnel);
    if (!request) continue;
    require_one_line(request->destination.host);
    require(request->is_tunnel || request->head.find("\r\n\r\n") + 4 == request->head.size(),
            "one request is sent on");
    egress::BodyEnd bytewise = request->body;
    std::size_t taken = 0;
    while (taken < body.size() && bytewise.take(body.substr(taken, 1)) == 1) ++taken;
    require(request->body.take(body) == taken, "how a body is cut does not matter");
  }
}

void tls_name(std::string_view bytes) {
  const egress::ClientHello whole = egress::read_client_hello(bytes);
  const egress::ClientHello half = egress::read_client_hello(bytes.substr(0, bytes.size() / 2));
  require(half.state != egress::ClientHello::State::whole ||
              (whole.state == half.state && whole.server_name == half.server_name),
          "later bytes do not change the name");
}

// The first line is the content type.
void multipart(std::string_view bytes) {
  const std::string_view type = bytes.substr(0, bytes.find('\n'));
  const std::string_view body = bytes.substr(std::min(type.size() + 1, bytes.size()));
  const auto parts = server::e2b::file_parts(type, body);
  if (!parts) return require_one_line(parts.error().message);
  for (const server::e2b::Part& part : *parts)
    require(contains(body, part.content), "a part is in the body");
}

void connect_frames(std::string_view bytes) {
  namespace connect = server::e2b::connect;
  const auto message = connect::read_message(bytes);
  if (!message) return require_one_line(message.error().message);
  require(connect::read_message(connect::frame(*message)) == *message,
          "a message survives its frame");
}

}  // namespace

const std::map<std::string, Target>& targets() {
  static const std::map<std::string, Target> all{{"policy", policy},
                                                 {"compose", compose},
                                                 {"guest-frames", guest_frames},
                                                 {"docker-stream", docker_stream},
                                                 {"scanners", scanners},
                                                 {"proxy-request", proxy_request},
                                                 {"tls-name", tls_name},
                                                 {"multipart", multipart},
                                                 {"connect-frames", connect_frames}};
  return all;
}

}  // namespace mayfly::fuzz
