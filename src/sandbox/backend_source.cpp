#include "sandbox/backend_source.hpp"

#include <algorithm>
#include <system_error>

#include "base/fail.hpp"

namespace mayfly {

std::chrono::seconds sandbox_lifetime(const PolicySpec& policy) {
  // The launch, the interpreter's start, the upload and the collection each have this limit.
  const std::chrono::seconds overhead = 4 * startup_limit;
  const Limits& limits = policy.limits;
  return overhead +
         std::chrono::ceil<std::chrono::seconds>(limits.compile_timeout + limits.timeout);
}

Language BackendSource::language_of(const SandboxKind& kind) const {
  const auto* shape = std::get_if<ContainerShape>(&kind);
  if (shape == nullptr) return policy_.languages.at(std::get<std::string>(kind));
  Language language;
  language.images = {shape->image};
  // Only a Python is started ahead, so any other command is a placeholder.
  language.run = {"true"};
  if (!shape->python.empty()) language.run = inline_code_command(shape->python);
  return language;
}

Expected<std::unique_ptr<Lease>> BackendSource::launch(const SandboxKind& kind,
                                                       const LaunchOptions& options,
                                                       const std::stop_token& stop) {
  const auto* shape = std::get_if<ContainerShape>(&kind);
  if (shape == nullptr) return backend_.launch_for(language_of(kind), options, stop);
  auto spec = backend_.find_spec(language_of(kind), stop);
  if (!spec) return failure(spec);
  EnforcedLimits& limits = spec->limits;
  limits.memory = std::min(limits.memory, shape->memory);
  limits.nano_cpus = std::min(limits.nano_cpus, shape->nano_cpus);
  limits.processes = std::min(limits.processes, shape->processes);
  spec->mounts.scratch = shape->scratch;
  spec->commands.directory = shape->directory;
  return backend_.launch(with_options(std::move(*spec), options), options.lifetime, stop);
}

Expected<BackendSource::Started> BackendSource::start(const SandboxKind& kind,
                                                      std::chrono::seconds lifetime,
                                                      const std::stop_token& stop) {
  const bool engine_loopback = needs_engine_loopback_;
  auto lease = launch(kind, {lifetime, engine_loopback}, stop);
  if (!lease) return failure(lease);
  auto sandbox = std::make_unique<Sandbox>(std::move(*lease), policy_.network);
  const auto hello = sandbox->await_hello(stop);
  if (!hello) return failure(hello);
  if (!hello->localhost && !engine_loopback) {
    // The quick start gives no `localhost` on this host, so every launch takes the slower one.
    needs_engine_loopback_ = true;
    sandbox.reset();
    return start(kind, lifetime, stop);
  }
  const auto ready = sandbox->await_interpreter(stop);
  if (!ready) return failure(ready);
  return Started{std::move(sandbox), ready->lacks_bytecode};
}

bool BackendSource::should_restart_for_bytecode(const Language& language, const SandboxSpec& spec,
                                                const std::stop_token& stop) {
  const Deadline before = Clock::now();
  if (backend_.compile_bytecode(language, spec, stop) &&
      !backend_.is_current(language, spec, stop)) {
    return true;
  }
  // A build that failed late has used up some of the sandbox's lifetime.
  return Clock::now() >= before + 1s;
}

Expected<std::unique_ptr<Sandbox>> BackendSource::acquire(const SandboxKind& kind,
                                                          std::chrono::seconds extra_lifetime,
                                                          const std::stop_token& stop) try {
  const std::chrono::seconds lifetime = sandbox_lifetime(policy_) + extra_lifetime;
  auto started = start(kind, lifetime, stop);
  if (started && started->lacks_bytecode &&
      should_restart_for_bytecode(language_of(kind), started->sandbox->spec(), stop)) {
    started->sandbox.reset();
    started = start(kind, lifetime, stop);
  }
  if (!started) return failure(started);
  return std::move(started->sandbox);
} catch (const std::system_error& cause) {
  return no_thread(cause);
}

bool BackendSource::is_current(const SandboxKind& kind, const SandboxSpec& spec,
                               const std::stop_token& stop) {
  return backend_.is_current(language_of(kind), spec, stop);
}

}  // namespace mayfly
