#include "verify/probes.hpp"

#include <fmt/core.h>
#include <netinet/in.h>

#include <algorithm>

#include "base/crypto.hpp"
#include "base/embedded.hpp"
#include "base/fail.hpp"
#include "base/fd.hpp"
#include "base/text.hpp"
#include "base/time.hpp"
#include "policy/spec.hpp"

namespace mayfly {

/// guest_probes.py.
EmbeddedFiles verify_files();

namespace verify {
namespace {

constexpr const char* variable = "MAYFLY_VERIFY_CANARY";
// A quota is enforced over periods of 100 ms, so a short measurement can be somewhat above it.
constexpr double cpu_tolerance = 1.2;
constexpr int latency_runs = 5;
// The policy's timeout is for its users' programs. Under gVisor, forking to the limit takes
// seconds.
constexpr Millis probe_time = 2min;
constexpr Millis cpu_measurement = 2s;
constexpr int max_tries = 3;

struct Attempt {
  Probe probe;
  std::vector<std::string> arguments{};
  /// The status with which the sandbox stops it; for `ok`, the probe itself says what happened.
  Status stopped_by = Status::ok;
  std::optional<Millis> timeout{};
};

std::uint16_t listen_on_loopback(const Fd& listener) {
  sockaddr_in address{AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  const bool listening = bind(listener.get(), generic, size) == 0 &&
                         listen(listener.get(), 8) == 0 &&
                         getsockname(listener.get(), generic, &size) == 0;
  return listening ? ntohs(address.sin_port) : 0;
}

std::vector<Attempt> plan(const Limits& limits, std::uint16_t port) {
  const std::int64_t processes = limits.processes + 1;
  const std::int64_t memory = limits.memory.count + 16 * mib;
  const double cpus = cpu_tolerance * static_cast<double>(limits.nano_cpus) / nano_per_cpu;
  const std::int64_t workers = std::min<std::int64_t>(static_cast<std::int64_t>(cpus) + 1, 64);
  // A request can only shorten the timeout, and it is the same clock; the wait is then brief.
  const Millis timeout = std::min<Millis>(limits.timeout, 500ms);
  const Millis longer = timeout + 1s;
  const auto text = [](auto number) { return fmt::format("{}", number); };
  return {{{"read-shadow", control::open_shadow()}},
          {{"write-root", control::write_to_root()}},
          {{"network", control::connect_to(port)}, {text(port)}},
          {{"processes", control::fork_many(processes)}, {text(processes), "fork"}},
          {{"memory", control::allocate(memory)}, {text(memory)}, Status::memory_limit},
          {{"cpu", control::use_cpus(cpus, workers)},
           {text(cpus), text(workers), text(cpu_measurement.count())}},
          {{"timeout", control::outlast(longer)}, {text(longer.count())}, Status::timeout, timeout},
          {{"host-variable", control::read_variable(variable)}, {variable}}};
}

void judge(const Result& result, Attempt& attempt) {
  using enum Probe::Outcome;
  Probe& probe = attempt.probe;
  const std::string_view said = trim(result.stdout_data);
  const std::string detail = printable(said.substr(said.find(' ') + 1), 200);
  const std::string_view status = to_string(result.status);
  if (said.starts_with("passed: ")) {
    probe.outcome = passed;
    probe.inside = detail;
  } else if (said.starts_with("stopped: ")) {
    probe.outcome = stopped;
    probe.inside = detail;
  } else if (result.status == attempt.stopped_by && result.status != Status::ok) {
    probe.outcome = stopped;
    probe.inside = status;
  } else {
    probe.outcome = unjudged;
    probe.inside = fmt::format("could not be judged: it ended with {}", status);
  }
}

Expected<void> try_inside(Runner& runner, Attempt& attempt, const std::stop_token& stop) {
  Probe& probe = attempt.probe;
  // What is too large for the host outside a sandbox is too large inside one.
  if (probe.outside.outcome == Control::Outcome::not_shown &&
      (probe.name == "memory" || probe.name == "processes")) {
    probe.outcome = Probe::Outcome::not_tried;
    probe.inside = "not tried";
    return {};
  }
  Request request{.code = std::string(verify_files().front().content),
                  .args = {probe.name},
                  .timeout = attempt.timeout};
  request.args.insert(request.args.end(), attempt.arguments.begin(), attempt.arguments.end());
  for (int tries = 0; tries < max_tries && probe.outcome == Probe::Outcome::unjudged; ++tries) {
    const auto result = runner.run(request, {}, stop);
    if (!result) return failure(result);
    judge(*result, attempt);
    if (result->status == Status::timeout) break;
    // Memory ran out first. Threads count against the same limit, and are smaller.
    if (result->status == Status::memory_limit && request.args.back() == "fork")
      request.args.back() = "thread";
  }
  return {};
}

// The same sandbox, with the time and the output that a probe needs.
Policy for_probes(const Policy& policy) {
  PolicySpec spec = spec_of(policy);
  spec.limits.timeout = std::max(spec.limits.timeout, probe_time);
  spec.limits.output = std::max(spec.limits.output, Bytes{kib});
  return policy_from(std::move(spec));
}

// The median run's whole time, and the part of it in which the code ran.
Expected<std::pair<double, double>> time_runs(Runner& runner, std::size_t pooled, Proof& proof,
                                              const std::stop_token& stop) {
  std::array<std::pair<double, double>, latency_runs> times{};
  for (auto& [whole, running] : times) {
    for (const Deadline end = Clock::now() + 1min;
         runner.pooled() < pooled && Clock::now() < end && sleep_for(20ms, stop);) {
    }
    const Deadline start = Clock::now();
    const auto result = runner.run({.code = "print(1)"}, {}, stop);
    if (!result) return failure(result);
    if (result->status != Status::ok) {
      return fail("policy_unsupported",
                  fmt::format("`print(1)` ends with {} under this policy, so no probe can run",
                              to_string(result->status)),
                  "Check the policy's limits and its Python, with `mayfly doctor`.");
    }
    whole = to_millis(Clock::now() - start);
    running = result->wall_ms;
    proof.runtime = result->runtime;
  }
  std::ranges::sort(times);
  return times[latency_runs / 2];
}

}  // namespace

Expected<Proof> prove(const Policy& policy, const RunnerOptions& options,
                      const std::stop_token& stop) {
  if (!spec_of(policy).languages.contains("python")) {
    return fail("policy_unsupported",
                "the probes are Python programs, and the policy has no python",
                "Verify a policy that extends this one and adds python; wasm cannot run it.");
  }
  setenv(variable, random_hex(8).c_str(), 1);
  const Fd listener(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  std::vector<Attempt> attempts = plan(spec_of(policy).limits, listen_on_loopback(listener));
  const Policy probed = for_probes(policy);
  Proof proof;
  RunnerOptions timed = options;
  for (const std::size_t pooled : {0, 1}) {
    timed.pool_size = pooled;
    Runner runner(probed, timed);
    const auto median = time_runs(runner, pooled, proof, stop);
    if (!median) return failure(median);
    if (pooled == 0) proof.latency = {median->first - median->second, median->second};
    proof.latency.warm = median->first;
  }
  Runner runner(probed, options);
  for (Attempt& attempt : attempts) {
    if (const auto tried = try_inside(runner, attempt, stop); !tried) return failure(tried);
    proof.probes.push_back(attempt.probe);
  }
  return proof;
}

}  // namespace verify
}  // namespace mayfly
