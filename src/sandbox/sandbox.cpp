#include "sandbox/sandbox.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "plan/verify.hpp"

namespace mayfly {
namespace {

using Event = Channel::Event;
using wire::Type;

constexpr auto hello_limit = 20s;

// Whether the command is a Python that will import our sitecustomize.
bool takes_bootstrap(const Language& language) {
  return is_python(language) &&
         std::none_of(language.run.begin() + 1,
                      std::find(language.run.begin() + 1, language.run.end(), language.file),
                      [](const std::string& argument) {
                        return argument.starts_with('-') &&
                               argument.find_first_of("IES") != std::string::npos;
                      });
}

Failure not_started(Sandbox& sandbox, Event event, const std::string& who,
                    const std::string& said) {
  if (event == Event::stopped) return cancelled();
  if (event == Event::deadline) {
    return fail_for_now(
        "start_failed", who + " did not come up in time",
        "Check the host's load, and that the policy's cpus suffice for its preload.");
  }
  const auto killed = sandbox.lease->killed_for_memory(OomCheck::query_and_wait);
  if (!killed) return failure(killed);
  if (*killed == MemoryKill::yes) {
    return fail("start_failed", who + " ran out of memory before any code came",
                "Raise limits.memory in the policy.");
  }
  const std::string words = printable(trim(said + sandbox.lease->diagnostics()));
  if (contains(words, "cannot preload")) {
    return fail("preload_failed", words,
                "Use an image that has the module, or take it out of `preload`.");
  }
  return fail_for_now(
      "start_failed",
      fmt::format("{} ended before any code came{}{}", who, words.empty() ? "" : ": ", words),
      "Check the language's image and run command, and run `mayfly doctor`.");
}

Expected<wire::Hello> await_hello(Sandbox& sandbox, const std::stop_token& stop) {
  const Event event = sandbox.channel.next(Clock::now() + hello_limit, stop);
  if (event == Event::frame && sandbox.channel.frame().type == Type::hello) {
    if (auto hello = wire::decode<wire::Hello>(sandbox.channel.frame().payload))
      return std::move(*hello);
  }
  return not_started(sandbox, event, "the sandbox", "");
}

Expected<void> await_interpreter(Sandbox& sandbox, const std::stop_token& stop) {
  std::string said;
  Event event = Event::deadline;
  for (const Deadline deadline = Clock::now() + startup_limit; Clock::now() < deadline;
       event = Event::deadline) {
    event = sandbox.channel.next(deadline, stop);
    const auto [type, payload] = sandbox.channel.frame();
    if (event != Event::frame || type == Type::exit) break;
    if (type == Type::fault) return Failure(explain_fault(payload, sandbox.lease->spec()));
    if (type == Type::ready) {
      const auto ready = wire::decode<wire::Ready>(payload).value_or(wire::Ready{});
      sandbox.interpreter_waits = true;
      sandbox.interpreter_memory = ready.memory;
      sandbox.lacks_bytecode = ready.lacks_bytecode;
      return {};
    }
    said += payload;
    said.erase(0, said.size() - std::min<std::size_t>(said.size(), kib));
  }
  return not_started(sandbox, event, "the interpreter", said);
}

}  // namespace

Sandbox::Sandbox(std::unique_ptr<Lease> owned, const Network& network)
    : lease(std::move(owned)),
      proxy(network.allow.empty() ? nullptr : std::make_unique<egress::Proxy>(network)),
      channel(*lease, proxy ? [this] { return proxy->connect(); } : wire::Tunnels::Connect()),
      warnings(lease->spec().warnings) {}

Expected<void> keep(Sandbox& sandbox, const Language& language, std::chrono::seconds lifetime,
                    const std::stop_token& stop) {
  Channel& channel = sandbox.channel;
  sandbox.kept = sandbox.finished = true;
  channel.send(Type::keep, wire::encode(wire::Keep{lifetime.count(), is_python(language)}));
  if (!is_python(language) && is_alive(sandbox)) return {};
  if (!is_python(language)) return not_started(sandbox, Event::ended, "the sandbox", "");
  const std::string launcher = fmt::format(
      "import sys\nsys.path.insert(0, '{}/python')\nfrom _mayfly.kernel import main\ndel "
      "sys.path[0]\nmain()\n",
      wire::volume_path);
  channel.send(Type::file, wire::encode(wire::FileHeader{language.file, std::ssize(launcher)}));
  channel.send(Type::file_data, launcher);
  channel.send(Type::begin, wire::encode(wire::Begin{}));
  if (!sandbox.interpreter_waits) channel.send(Type::spawn, wire::encode(program_of(language)));
  auto ready = await_interpreter(sandbox, stop);
  sandbox.interpreter_waits = false;
  return ready;
}

// An idle supervisor sends nothing, unless a preloaded module prints.
bool is_alive(Sandbox& sandbox) {
  for (int frames = 0; frames < 100; ++frames) {
    const Event event = sandbox.channel.look();
    if (event != Event::frame) return event == Event::deadline;
    if (sandbox.channel.frame().type == Type::exit) break;
  }
  return false;
}

bool is_python(const Language& language) {
  const std::string& path = language.run.front();
  const std::string program = path.substr(path.rfind('/') + 1);
  return language.compile.empty() && (program.starts_with("python") || program.starts_with("pypy"));
}

Expected<std::unique_ptr<Sandbox>> SandboxFactory::start(const std::string& language,
                                                         std::chrono::seconds idle,
                                                         const std::stop_token& stop) try {
  auto sandbox = start_one(language, idle, stop);
  if (!sandbox || !(*sandbox)->lacks_bytecode) return sandbox;
  const Deadline started = Clock::now();
  const SandboxSpec& spec = (*sandbox)->lease->spec();
  const bool improved = backend_.compile_bytecode(policy_.languages.at(language), spec, stop) &&
                        !backend_.is_current(policy_.languages.at(language), spec, stop);
  // A build that failed late has used up some of this sandbox's lifetime.
  if (!improved && Clock::now() < started + 1s) return sandbox;
  sandbox->reset();
  return start_one(language, idle, stop);
} catch (const std::system_error& cause) {
  return no_thread(cause);
}

Expected<std::unique_ptr<Sandbox>> SandboxFactory::start_one(const std::string& language,
                                                             std::chrono::seconds idle,
                                                             const std::stop_token& stop) {
  const wire::Spawn program = program_of(policy_.languages.at(language));
  for (bool engine_loopback = engine_loopback_;; engine_loopback = engine_loopback_ = true) {
    auto lease = backend_.launch_for(policy_.languages.at(language),
                                     {idle + sandbox_lifetime(policy_), engine_loopback}, stop);
    if (!lease) return failure(lease);
    auto sandbox = std::make_unique<Sandbox>(std::move(*lease), policy_.network);
    if (sandbox->proxy) sandbox->channel.send(Type::listen, wire::encode(wire::Count{proxy_port}));
    // Sent now, it saves a round trip; the interpreter is the image's and gets no code yet.
    if (program.hold) sandbox->channel.send(Type::spawn, wire::encode(program));
    const auto hello = await_hello(*sandbox, stop);
    if (!hello) return failure(hello);
    const auto waived = verify_sandbox(sandbox->lease->spec(), *hello);
    if (!waived) return failure(waived);
    sandbox->warnings.insert(sandbox->warnings.end(), waived->begin(), waived->end());
    if (!hello->localhost && !engine_loopback) continue;
    if (program.hold) {
      if (const auto ready = await_interpreter(*sandbox, stop); !ready) return failure(ready);
    }
    return sandbox;
  }
}

std::chrono::seconds sandbox_lifetime(const PolicySpec& policy) {
  // The launch, the interpreter's start, files in and files out.
  return 4 * startup_limit + std::chrono::ceil<std::chrono::seconds>(policy.limits.compile_timeout +
                                                                     policy.limits.timeout);
}

wire::Spawn program_of(const Language& language) {
  return {language.run, {}, takes_bootstrap(language), language.preload};
}

Error explain_fault(std::string_view payload, const SandboxSpec& spec) {
  const wire::Fault fault = wire::decode<wire::Fault>(payload).value_or(wire::Fault{});
  const std::string cause =
      errno_text(static_cast<int>(std::min<wire::Number>(fault.error, INT16_MAX)));
  if (fault.spawning && (fault.error == EAGAIN || fault.error == ENOMEM)) {
    return {"start_failed", fmt::format("cannot start {}: {}", quote(fault.name), cause),
            "Raise limits.processes or limits.memory in the policy.", false};
  }
  if (fault.spawning) {
    return {"program_missing",
            fmt::format("cannot start {} in the image {}: {}", quote(fault.name), spec.image.name,
                        cause),
            "Give the language an image that has the program, or change its command in the policy.",
            false};
  }
  return {"request_too_large",
          fmt::format("cannot put {} into the workspace: {}", quote(fault.name), cause),
          "Send less, or raise filesystem.workspace in the policy.", false};
}

}  // namespace mayfly
