#include "backend/docker/container.hpp"

#include <fmt/core.h>

#include <array>
#include <csignal>
#include <utility>

#include "backend/common/gvisor.hpp"
#include "backend/docker/differences.hpp"
#include "backend/docker/podman.hpp"
#include "base/exit_code.hpp"
#include "base/text.hpp"

namespace mayfly::docker {
namespace {

constexpr int max_reads_without_output = 16;
constexpr std::int64_t exit_code_of_sigkill = exit_code_for_signal(SIGKILL);

Failure policy_not_applied(const std::vector<std::string>& what) {
  return fail("limit_unenforceable", "the engine did not apply the policy: " + join(what, "; "),
              "Run `mayfly doctor`, and check for a proxy or plug-in that rewrites create calls.");
}

// Returns the engine's warnings about a create, each of which names a setting that it dropped.
std::vector<std::string> create_warnings(const Json& body, const Json& created) {
  const bool limits_swap = member(body, "HostConfig").contains("MemorySwap");
  std::vector<std::string> warnings;
  for (const Json& warning : member(created, "Warnings")) {
    const std::string text = text_of(warning);
    // With swap waived, the engine still warns of the default that it could not apply.
    if (!limits_swap && contains(text, "swap")) continue;
    warnings.push_back(printable(text));
  }
  return warnings;
}

Failure not_started(const std::string& runtime, const std::string& complaint) {
  const std::string message = fmt::format("{} could not start the sandbox: {}", runtime, complaint);
  if (contains(complaint, "root network namespace")) {
    return fail("start_failed", message,
                fmt::format("A gVisor from before August 2024 cannot set up a network on a recent "
                            "kernel. Upgrade it, or give mayfly an entry that needs none: {}",
                            gvisor::how_to_register));
  }
  if (contains(complaint, "SELinux is not supported")) {
    return fail("start_failed", message,
                "gVisor cannot start under an SELinux label. mayfly turns the label off where "
                "`docker info` lists selinux, so check any proxy in front of the engine.");
  }
  return fail_retryable("start_failed", message,
                        "Check that the policy's memory and processes leave room for the runtime, "
                        "and look at the engine's log.");
}

}  // namespace

Container::~Container() {
  fleet_.events().forget(id_);
  fleet_.mark_stopping(name_);
  // The stream is closed first, because unread output would block the removal.
  stream_.reset();
  fleet_.remove(name_, state_);
}

Expected<void> Container::create(Json body, const std::stop_token& stop) {
  if (stop.stop_requested()) return cancelled();
  Engine& engine = fleet_.engine();
  if (engine.is_podman()) body = podman::adapt_create_body(std::move(body));
  state_ = ContainerState::uncertain;
  const auto reply = engine.call({.method = "POST",
                                  .path = "/containers/create?name=" + name_,
                                  .body = dump(body),
                                  .stop = stop,
                                  .stop_grace = 2s});
  if (!reply) return failure(reply);
  // A gateway's error says nothing about what the engine behind it did.
  const bool is_from_gateway = reply->status > 500;
  if (!is_from_gateway) state_ = ContainerState::present;
  if (!succeeded(*reply)) return refusal("create the container", *reply);

  const Json created = parse_reply(reply->body);
  id_ = url_escape(text_of(member(created, "Id")));
  const std::vector<std::string> warnings = create_warnings(body, created);
  if (!warnings.empty()) return policy_not_applied(warnings);
  return compare_with(body, stop);
}

Expected<void> Container::compare_with(const Json& body, const std::stop_token& stop) {
  Engine& engine = fleet_.engine();
  const std::string path = "/containers/" + name_ + "/json";
  const auto inspected = engine.json("inspect the container", {.path = path, .stop = stop});
  if (!inspected) return failure(inspected);

  std::vector<std::string> found;
  if (engine.is_podman()) {
    const auto libpod_reply =
        engine.json("inspect the container", {.path = "/libpod" + path, .stop = stop});
    if (!libpod_reply) return failure(libpod_reply);
    const Json normalized = podman::normalize_inspect_reply(*inspected, *libpod_reply, body);
    found = differences(body, normalized, podman::unreported_fields());
  } else {
    found = differences(body, *inspected);
  }
  if (!found.empty()) return policy_not_applied(found);
  return {};
}

Expected<void> Container::start(const SandboxSpec& spec, const std::stop_token& stop) {
  spec_ = spec;
  fleet_.events().watch(id_);
  auto stream = fleet_.engine().attach(name_, stop);
  if (!stream) return failure(stream);
  stream_ = std::move(*stream);
  // A start that is broken off can leave the runtime's processes behind, so a stop waits for it.
  const auto reply = fleet_.engine().call({.method = "POST",
                                           .path = "/containers/" + name_ + "/start",
                                           .stop = stop,
                                           .stop_grace = 5s});
  if (!reply) return failure(reply);
  if (!succeeded(*reply)) return not_started(spec_.runtime.name, message_of(*reply));
  fleet_.mark_started(name_);
  return {};
}

bool Container::read(std::string& bytes) {
  std::array<char, 64 * kib> buffer;
  const std::size_t size_before = bytes.size();
  // A read that holds none of stdout must not look like an empty socket. TLS may have buffered
  // more, and poll would not report that.
  for (int reads = 0; reads < max_reads_without_output && bytes.size() == size_before; ++reads) {
    const std::ptrdiff_t count = stream_->receive(buffer);
    if (count == 0) break;
    if (count < 0) {
      stream_ended_ = true;
      return false;
    }
    chunks_.take({buffer.data(), static_cast<std::size_t>(count)}, bytes);
  }
  return true;
}

std::size_t Container::write(std::string_view bytes) {
  const std::ptrdiff_t count = stream_->send(bytes);
  const bool has_ended = count < 0;
  return has_ended ? bytes.size() : static_cast<std::size_t>(count);
}

Expected<std::chrono::nanoseconds> Container::cpu_time(const std::stop_token& stop) {
  const auto stats = fleet_.engine().json(
      "measure the container",
      {.path = "/containers/" + name_ + "/stats?stream=0&one-shot=1", .stop = stop});
  if (!stats) return failure(stats);
  const Json& memory = member(*stats, "memory_stats");
  const auto bytes_in = [](const Json& object, const char* name) {
    const Json& value = member(object, name);
    return value.is_number_unsigned() ? value.get<std::int64_t>() : 0;
  };
  const Json& details = member(memory, "stats");
  memory_bytes_ = bytes_in(memory, "usage");
  cache_bytes_ = bytes_in(details, "active_file") + bytes_in(details, "inactive_file");

  const Json& used = member(member(member(*stats, "cpu_stats"), "cpu_usage"), "total_usage");
  if (!used.is_number_unsigned() || used == 0) {
    return fail("limit_unenforceable", "the engine reports no CPU time for the sandbox",
                "Run `mayfly doctor`.");
  }
  return std::chrono::nanoseconds(used.get<std::int64_t>());
}

std::optional<MemoryUse> Container::memory_use() const {
  if (memory_bytes_ == 0) return std::nullopt;
  return MemoryUse{.total = {memory_bytes_}, .cache = {cache_bytes_}};
}

Expected<MemoryKill> Container::killed_for_memory(OomCheck check) {
  const auto reported = fleet_.events().killed_for_memory(id_, check);
  if (!reported) return failure(reported);
  if (*reported) return MemoryKill::yes;
  if (stream_ended_ && check == OomCheck::query_and_wait) return judge_by_exit_code();
  return MemoryKill::no;
}

Expected<MemoryKill> Container::judge_by_exit_code() {
  const auto code = fleet_.events().exit_code(id_);
  if (!code) return failure(code);

  // Where the report can be lost, a SIGKILL that no client asked for counts as a kill for memory.
  const bool report_may_be_lost =
      spec_.runtime.loses_memory_kills && spec_.limits.enforces(Limit::memory);
  if (report_may_be_lost && *code == exit_code_of_sigkill) {
    const auto requested = fleet_.events().killed_on_request(id_);
    if (!requested) return failure(requested);
    return *requested ? MemoryKill::no : MemoryKill::presumed;
  }

  if (code->value_or(0) != 0) return MemoryKill::no;
  // A supervisor exits with 0 only when its stream is closed, and that is not the guest's doing.
  return fail_retryable(
      "engine_error", "the connection to the sandbox was cut",
      "Check the engine and any proxy in front of it. The code may have run in part.");
}

}  // namespace mayfly::docker
