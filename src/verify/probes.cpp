#include "verify/probes.hpp"

#include <fmt/core.h>
#include <netinet/in.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <optional>
#include <utility>

#include "base/crypto.hpp"
#include "base/embedded.hpp"
#include "base/fail.hpp"
#include "base/fd.hpp"
#include "base/text.hpp"
#include "base/time.hpp"
#include "policy/spec.hpp"

namespace mayfly {

/// Returns guest_probes.py, which the build embeds.
EmbeddedFiles verify_files();

namespace verify {
namespace {

constexpr const char* canary_variable = "MAYFLY_VERIFY_CANARY";
// A quota is enforced over periods of 100 ms, so a short measurement can be somewhat above it.
constexpr double cpu_tolerance = 1.2;
// Under gVisor, a worker with a core to itself counts less than a whole CPU, but more than this.
constexpr double least_cpu_per_worker = 0.8;
constexpr Millis cpu_measurement = 2s;
constexpr std::int64_t max_cpu_workers = 64;
constexpr std::int64_t memory_overshoot = 16 * mib;
// Probes get their own time limit, because the policy's timeout is meant for its users' programs.
// Under gVisor, forking up to the process limit takes seconds.
constexpr Millis probe_timeout = 2min;
constexpr int max_tries = 3;
constexpr std::size_t max_detail = 200;
constexpr int latency_runs = 5;

// A probe, and how to run it in the sandbox.
struct Attempt {
  Probe probe;
  std::vector<std::string> arguments{};  // These go to the probe's function in guest_probes.py.
  // If set, a run that ends with this status was stopped. Otherwise the probe prints what happened.
  std::optional<Status> stopped_by{};
  std::optional<Millis> timeout{};
};

// Returns the port that the socket listens on, or 0 on failure.
std::uint16_t listen_on_loopback(const Fd& listener) {
  constexpr int backlog = 8;
  sockaddr_in address{AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  if (bind(listener.get(), generic, size) != 0) return 0;
  if (listen(listener.get(), backlog) != 0) return 0;
  if (getsockname(listener.get(), generic, &size) != 0) return 0;
  return ntohs(address.sin_port);
}

// Runs each control, and returns the matching attempts. Each attempt just exceeds one limit.
std::vector<Attempt> run_controls(const Limits& limits, std::uint16_t port) {
  const std::int64_t processes = limits.processes + 1;
  const std::int64_t memory = limits.memory.count + memory_overshoot;
  const double cpus = cpu_tolerance * static_cast<double>(limits.nano_cpus) / nano_per_cpu;
  const std::int64_t workers =
      std::min(static_cast<std::int64_t>(cpus / least_cpu_per_worker) + 1, max_cpu_workers);
  // A request's shorter timeout is enforced by the same clock as the policy's, and saves waiting.
  const Millis timeout = std::min<Millis>(limits.timeout, 500ms);
  const Millis sleep_time = timeout + 1s;
  const auto text = [](auto number) { return fmt::format("{}", number); };
  return {
      {.probe = {"read-shadow", control::open_shadow()}},
      {.probe = {"write-root", control::write_to_root()}},
      {.probe = {"network", control::connect_to(port)}, .arguments = {text(port)}},
      {.probe = {"processes", control::fork_many(processes)},
       .arguments = {text(processes), "fork"}},
      {.probe = {"memory", control::allocate(memory)},
       .arguments = {text(memory)},
       .stopped_by = Status::memory_limit},
      {.probe = {"cpu", control::use_cpus(cpus, workers)},
       .arguments = {text(cpus), text(workers), text(cpu_measurement.count())}},
      {.probe = {"timeout", control::run_for(sleep_time)},
       .arguments = {text(sleep_time.count())},
       .stopped_by = Status::timeout,
       .timeout = timeout},
      {.probe = {"host-variable", control::read_variable(canary_variable)},
       .arguments = {canary_variable}},
  };
}

// A probe that finishes prints "passed: DETAIL" or "stopped: DETAIL".
void record_outcome(const Result& result, Attempt& attempt) {
  using enum Probe::Outcome;
  Probe& probe = attempt.probe;
  const std::string_view output = trim(result.stdout_data);
  const std::string detail = printable(output.substr(output.find(' ') + 1), max_detail);
  const std::string_view status = to_string(result.status);
  if (output.starts_with("passed: ")) {
    probe.outcome = got_through;
    probe.inside = detail;
  } else if (output.starts_with("stopped: ")) {
    probe.outcome = stopped;
    probe.inside = detail;
  } else if (result.status == attempt.stopped_by) {
    probe.outcome = stopped;
    probe.inside = status;
  } else {
    probe.outcome = unjudged;
    probe.inside = fmt::format("could not be judged: it ended with {}", status);
  }
}

// A load that the host could not bear outside a sandbox is not tried inside one either.
bool is_too_heavy(const Probe& probe) {
  const bool is_load = probe.name == "memory" || probe.name == "processes";
  return is_load && probe.outside.outcome == Control::Outcome::not_shown;
}

Expected<void> try_inside(Runner& runner, Attempt& attempt, const std::stop_token& stop) {
  Probe& probe = attempt.probe;
  if (is_too_heavy(probe)) {
    probe.outcome = Probe::Outcome::not_tried;
    probe.inside = "not tried";
    return {};
  }
  Request request{.code = std::string(verify_files().front().content),
                  .args = {probe.name},
                  .timeout = attempt.timeout};
  request.args.insert(request.args.end(), attempt.arguments.begin(), attempt.arguments.end());
  for (int tries = 0; tries < max_tries; ++tries) {
    const auto result = runner.run(request, {}, stop);
    if (!result) return failure(result);
    record_outcome(*result, attempt);
    if (probe.outcome != Probe::Outcome::unjudged || result->status == Status::timeout) break;
    // Forking ran out of memory before it reached the process limit. Threads count against the same
    // limit and need less memory.
    if (result->status == Status::memory_limit && request.args.back() == "fork") {
      request.args.back() = "thread";
    }
  }
  return {};
}

// Returns the same policy, with at least the time and the output that a probe needs.
Policy with_room_for_probes(const Policy& policy) {
  PolicySpec spec = spec_of(policy);
  spec.limits.timeout = std::max(spec.limits.timeout, probe_timeout);
  spec.limits.output = std::max(spec.limits.output, Bytes{kib});
  return policy_from(std::move(spec));
}

void wait_for_pool(Runner& runner, std::size_t pool_size, const std::stop_token& stop) {
  const Deadline deadline = Clock::now() + 1min;
  while (runner.pooled() < pool_size && Clock::now() < deadline) {
    if (!sleep_for(20ms, stop)) return;
  }
}

struct TimedRun {
  double total_ms = 0;
  double code_ms = 0;  // The code was running for this part of the total.
  std::string runtime;
};

// Runs a trivial program several times, and returns the run with the median total time.
Expected<TimedRun> time_median_run(const Policy& policy, RunnerOptions options,
                                   std::size_t pool_size, const std::stop_token& stop) {
  options.pool_size = pool_size;
  Runner runner(policy, options);
  std::array<TimedRun, latency_runs> runs;
  for (TimedRun& run : runs) {
    wait_for_pool(runner, pool_size, stop);
    const Deadline start = Clock::now();
    const auto result = runner.run({.code = "print(1)"}, {}, stop);
    if (!result) return failure(result);
    if (result->status != Status::ok) {
      return fail("policy_unsupported",
                  fmt::format("`print(1)` ends with {} under this policy, so no probe can run",
                              to_string(result->status)),
                  "Check the policy's limits and its Python, with `mayfly doctor`.");
    }
    run.total_ms = to_millis(Clock::now() - start);
    run.code_ms = result->wall_ms;
    run.runtime = result->runtime;
  }
  std::ranges::sort(runs, {}, &TimedRun::total_ms);
  return runs[latency_runs / 2];
}

}  // namespace

Expected<Proof> prove(const Policy& policy, const RunnerOptions& options,
                      const std::stop_token& stop) {
  if (!spec_of(policy).languages.contains("python")) {
    return fail("policy_unsupported",
                "the probes are Python programs, and the policy has no python",
                "Verify a policy that extends this one and adds python; wasm cannot run it.");
  }
  setenv(canary_variable, random_hex(8).c_str(), /*replace=*/1);
  const Fd listener(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const std::uint16_t port = listen_on_loopback(listener);
  // The controls fork, so they run before any runner starts a thread.
  std::vector<Attempt> attempts = run_controls(spec_of(policy).limits, port);

  const Policy probe_policy = with_room_for_probes(policy);
  const auto cold = time_median_run(probe_policy, options, /*pool_size=*/0, stop);
  if (!cold) return failure(cold);
  const auto warm = time_median_run(probe_policy, options, /*pool_size=*/1, stop);
  if (!warm) return failure(warm);
  Proof proof;
  proof.runtime = warm->runtime;
  proof.latency = {
      .start = cold->total_ms - cold->code_ms, .run = cold->code_ms, .warm = warm->total_ms};

  Runner runner(probe_policy, options);
  for (Attempt& attempt : attempts) {
    const auto tried = try_inside(runner, attempt, stop);
    if (!tried) return failure(tried);
    proof.probes.push_back(attempt.probe);
  }
  return proof;
}

}  // namespace verify
}  // namespace mayfly
