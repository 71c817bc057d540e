#include "runner/verdict.hpp"

#include <algorithm>
#include <csignal>

#include "base/exit_code.hpp"

namespace mayfly {
namespace {

// This is well above what one core can fault in. docs/performance.md has the measured rate.
constexpr double fill_bytes_per_milli = 6.0 * mib;
// This much of the limit is assumed to be used by gVisor itself.
constexpr std::int64_t runtime_memory = 48 * mib;

// Whether the program ended in a way that an unreported kill for memory would explain.
bool looks_like_memory_kill(const Ending& ending, const Limits& limits,
                            std::int64_t memory_in_use) {
  if (ending.was_stopped() || ending.passed_cpu_limit) return false;
  if (!ending.exit) return true;
  if (ending.exit->memory_kill) return false;
  if (ending.exit->signal == SIGKILL) return true;
  // Under gVisor the kill can look like exit 1, and on a busy host its report can come after that.
  if (ending.interpreter_died) return ending.exit->code != 0;
  const std::int64_t near_limit = limits.memory.count / 4 * 3;
  // An interpreter's peak stays high, so only the first cell that comes near the limit waits.
  if (ending.interpreter_lives_on && memory_in_use > near_limit) return false;
  return ending.exit->peak_memory > near_limit;
}

bool had_time_to_fill_memory(const Limits& limits, std::int64_t memory_in_use,
                             Clock::duration lasted) {
  const double cores = std::max(1.0, static_cast<double>(limits.nano_cpus) / nano_per_cpu);
  const auto room = static_cast<double>(limits.memory.count - runtime_memory - memory_in_use);
  return to_millis(lasted) * cores * fill_bytes_per_milli >= room;
}

// For a program that no limit has stopped.
void judge_by_exit(const Ending& ending, const wire::Exit& exit, Result& result) {
  if (exit.signal != 0) {
    result.signal = static_cast<int>(exit.signal);
    result.exit_code = exit_code_for_signal(*result.signal);
  } else {
    result.exit_code = static_cast<int>(exit.code);
  }
  if (result.exit_code == 0) {
    result.status = Status::ok;
    result.exception.reset();
  } else if (ending.compiling && ending.exit) {
    result.status = Status::compile_error;
  } else {
    result.status = Status::error;
  }
  if (!ending.exit) {
    result.warnings.emplace_back("the sandbox's supervisor was killed or tampered with");
  }
}

}  // namespace

bool is_clean(const Ending& ending) {
  if (ending.was_stopped() || ending.passed_cpu_limit || !ending.exit) return false;
  return ending.exit->code == 0 && ending.exit->signal == 0 && !ending.exit->memory_kill;
}

OomCheck oom_check_for(const Ending& ending, const Limits& limits, std::int64_t memory_in_use,
                       Clock::duration lasted) {
  if (looks_like_memory_kill(ending, limits, memory_in_use)) return OomCheck::query_and_wait;
  // A parent can exit with 0 after its child was killed, so a clean exit alone proves nothing.
  if (is_clean(ending) && !had_time_to_fill_memory(limits, memory_in_use, lasted)) {
    return OomCheck::cached;
  }
  return OomCheck::query;
}

void give_verdict(const Ending& ending, MemoryKill memory_kill,
                  std::optional<std::int64_t> memory_limit, Result& result) {
  const wire::Exit exit = ending.exit.value_or(wire::Exit{.signal = SIGKILL});
  result.cpu_ms = static_cast<double>(exit.cpu_micros) / 1000;
  result.peak_memory_bytes = exit.peak_memory;
  result.stopped_compiling = ending.compiling;

  const bool passed_own_limit =
      memory_limit && !ending.compiling && exit.peak_memory > *memory_limit;
  if (memory_kill != MemoryKill::no || exit.memory_kill || passed_own_limit) {
    result.status = Status::memory_limit;
  } else if (ending.flooded) {
    result.status = Status::output_limit;
  } else if (ending.timed_out || ending.passed_cpu_limit) {
    result.status = Status::timeout;
  } else {
    judge_by_exit(ending, exit, result);
  }

  if (memory_kill == MemoryKill::presumed) {
    result.warnings.emplace_back(
        "the sandbox was killed, and memory is the likely cause: with systemd's cgroup driver, "
        "the engine can lose the report of such a kill");
  }
  if (ending.compiling && !result.exit_code) {
    result.warnings.emplace_back("the limit was reached in the compile step");
  }
}

}  // namespace mayfly
