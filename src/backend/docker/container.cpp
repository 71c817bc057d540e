#include "backend/docker/container.hpp"

#include <fmt/core.h>

#include <array>
#include <csignal>

#include "backend/docker/differences.hpp"
#include "backend/docker/podman.hpp"
#include "backend/greeting.hpp"
#include "backend/gvisor.hpp"
#include "base/crypto.hpp"
#include "base/log.hpp"
#include "base/text.hpp"

namespace mayfly::docker {
namespace {

using State = Container::State;

bool remove(Engine& engine, const std::string& name, State state) {
  if (state == State::exiting) {
    std::ignore = engine.call({.method = "POST",
                               .path = "/containers/" + name + "/wait?condition=removed",
                               .timeout = 2s});
  }
  auto removed = engine.remove(name);
  // The engine may still be working on a create whose reply was lost.
  const Deadline patience = Clock::now() + 2s;
  while (state == State::uncertain && removed && !*removed && Clock::now() < patience) {
    std::this_thread::sleep_for(100ms);
    removed = engine.remove(name);
  }
  if (!removed)
    log::info(fmt::format("{} is left to the next sweep: {}", name, removed.error().message));
  return removed && (*removed || state != State::uncertain);
}

Failure dropped(const std::vector<std::string>& what) {
  return fail("limit_unenforceable", "the engine did not apply the policy: " + join(what, "; "),
              "Run `mayfly doctor`, and check for a proxy or plug-in that rewrites create calls.");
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
  return fail_for_now("start_failed", message,
                      "Check that the policy's memory and processes leave room for the runtime, "
                      "and look at the engine's log.");
}

}  // namespace

Fleet::Fleet(const RunnerOptions& options)
    : engine(options.engine_address, options.engine_timeout),
      name_prefix("mayfly-" + random_hex(4)) {}

bool Fleet::disowns(const std::string& name) {
  const std::lock_guard lock(mutex);
  return name.starts_with(name_prefix) && !names.contains(name);
}

Container::Container(Fleet& fleet, SandboxFacts facts)
    : fleet_(fleet), facts_(std::move(facts)), name_(fleet.name_prefix + random_hex(8)) {
  const std::lock_guard lock(fleet_.mutex);
  fleet_.names.insert(name_);
}

Container::~Container() {
  fleet_.events.forget(facts_.id);
  {
    const std::lock_guard lock(fleet_.mutex);
    fleet_.started.erase(name_);
  }
  // Before the removal, which unread output would block.
  stream_.reset();
  fleet_.remover.add([&fleet = fleet_, name = name_, state = state_] {
    const bool gone = state == State::absent || remove(fleet.engine, name, state);
    const std::lock_guard lock(fleet.mutex);
    fleet.names.erase(name);
    if (!gone) fleet.left_behind = true;
  });
}

Expected<void> Container::create(Json body, const std::stop_token& stop) {
  if (stop.stop_requested()) return cancelled();
  if (fleet_.engine.is_podman()) body = podman::translate(std::move(body));
  state_ = State::uncertain;
  const auto reply = fleet_.engine.call({.method = "POST",
                                         .path = "/containers/create?name=" + name_,
                                         .body = dump(body),
                                         .stop = stop,
                                         .stop_grace = 2s});
  if (!reply) return failure(reply);
  // A gateway's error says nothing of what the engine behind it did.
  if (reply->status <= 500) state_ = State::present;
  if (!succeeded(*reply)) return refusal("create the container", *reply);
  const Json created = parse_reply(reply->body);
  facts_.id = url_escape(text_of(member(created, "Id")));
  std::vector<std::string> warnings;
  for (const Json& warning : member(created, "Warnings")) {
    // With swap waived, the engine still warns of the default that it could not apply.
    const bool waived =
        !body["HostConfig"].contains("MemorySwap") && contains(text_of(warning), "swap");
    if (!waived) warnings.push_back(printable(text_of(warning)));
  }
  if (!warnings.empty()) return dropped(warnings);
  return check_against(body, stop);
}

Expected<void> Container::check_against(const Json& body, const std::stop_token& stop) {
  const auto inspect = [&](const char* api) {
    return fleet_.engine.json(
        "inspect the container",
        {.path = fmt::format("{}/containers/{}/json", api, name_), .stop = stop});
  };
  const auto inspected = inspect("");
  if (!inspected) return failure(inspected);
  std::vector<std::string> found;
  if (fleet_.engine.is_podman()) {
    const auto own_view = inspect("/libpod");
    if (!own_view) return failure(own_view);
    found = differences(body, podman::respell(*inspected, *own_view, body),
                        podman::unreported_fields());
  } else {
    found = differences(body, *inspected);
  }
  if (!found.empty()) return dropped(found);
  return {};
}

Expected<void> Container::start(const wire::Confinement& confinement, const std::stop_token& stop) {
  fleet_.events.watch(facts_.id);
  auto stream = fleet_.engine.attach(name_, stop);
  if (!stream) return failure(stream);
  stream_ = std::move(*stream);
  // A start that is broken off can leave the runtime's processes behind.
  const auto reply = fleet_.engine.call({.method = "POST",
                                         .path = "/containers/" + name_ + "/start",
                                         .stop = stop,
                                         .stop_grace = 5s});
  if (!reply) return failure(reply);
  if (!succeeded(*reply)) return not_started(facts_.runtime, message_of(*reply));
  greet(*this, confinement);
  const std::lock_guard lock(fleet_.mutex);
  fleet_.started.insert(name_);
  return {};
}

bool Container::read(std::string& bytes) {
  std::array<char, 64 * kib> buffer;
  // A read that holds none of stdout must not look like an empty socket: TLS may have more.
  for (int reads = 0; reads < 16; ++reads) {
    const std::ptrdiff_t count = stream_->receive(buffer);
    ended_ = count < 0;
    if (count <= 0) return !ended_;
    const std::size_t before = bytes.size();
    chunks_.take({buffer.data(), static_cast<std::size_t>(count)}, bytes);
    if (bytes.size() > before) break;
  }
  return true;
}

std::size_t Container::write(std::string_view bytes) {
  // A stream that has ended swallows them; read reports the end, after what came before it.
  const std::ptrdiff_t count = stream_->send(bytes);
  return count < 0 ? bytes.size() : static_cast<std::size_t>(count);
}

Expected<std::chrono::nanoseconds> Container::cpu_time(const std::stop_token& stop) {
  const auto stats = fleet_.engine.json(
      "measure the container",
      {.path = "/containers/" + name_ + "/stats?stream=0&one-shot=1", .stop = stop});
  if (!stats) return failure(stats);
  const Json& used = member(member(member(*stats, "cpu_stats"), "cpu_usage"), "total_usage");
  if (used.is_number_unsigned() && used != 0)
    return std::chrono::nanoseconds(used.get<std::int64_t>());
  return fail("limit_unenforceable", "the engine reports no CPU time for the sandbox",
              "Run `mayfly doctor`.");
}

Expected<MemoryKill> Container::killed_for_memory(Suspicion suspicion) {
  const auto reported = fleet_.events.killed_for_memory(facts_.id, suspicion);
  if (!reported) return failure(reported);
  if (*reported) return MemoryKill::yes;
  if (!ended_ || suspicion != Suspicion::likely) return MemoryKill::no;
  const auto code = fleet_.events.exit_code(facts_.id);
  if (!code) return failure(code);
  if (presumes_memory_kills_ && *code == 128 + SIGKILL) {
    return fleet_.events.killed_on_request(facts_.id).map(
        [](bool requested) { return requested ? MemoryKill::no : MemoryKill::presumed; });
  }
  // A supervisor exits with 0 only when its stream is closed, and that is not the guest's doing.
  if (code->value_or(0) != 0) return MemoryKill::no;
  return fail_for_now(
      "engine_error", "the connection to the sandbox was cut",
      "Check the engine and any proxy in front of it. The code may have run in part.");
}

}  // namespace mayfly::docker
