#include "runner/verdict.hpp"

#include <csignal>

namespace mayfly {
namespace {

// Well above what one core can fault in; docs/performance.md has the measured rate.
constexpr double fill_bytes_per_milli = 6.0 * mib;
// Set aside for gVisor itself.
constexpr std::int64_t runtime_memory = 48 * mib;

}  // namespace

bool is_clean(const Ending& ending) {
  return !ending.timed_out && !ending.flooded && !ending.cancelled && ending.exit &&
         ending.exit->code == 0 && ending.exit->signal == 0 && !ending.exit->memory_kill;
}

OomCheck suspicion(const Ending& ending, const Limits& limits, std::int64_t loaded,
                   Clock::duration lasted) {
  const bool we_killed = ending.timed_out || ending.flooded || ending.cancelled;
  if (!we_killed &&
      (!ending.exit || (ending.exit->signal == SIGKILL && !ending.exit->memory_kill))) {
    return OomCheck::query_and_wait;
  }
  // Under gVisor the kill can look like exit 1, and on a busy host its report can come after that.
  if (!we_killed && !ending.lives_on && !ending.exit->memory_kill &&
      ending.exit->peak_memory > limits.memory.count / 4 * 3)
    return OomCheck::query_and_wait;
  // A parent can exit 0 after its child was killed, unless there was no time to fill the memory.
  const double cores = std::max(1.0, static_cast<double>(limits.nano_cpus) / nano_per_cpu);
  const auto room = static_cast<double>(limits.memory.count - runtime_memory - loaded);
  const bool too_brief = to_millis(lasted) * cores * fill_bytes_per_milli < room;
  return is_clean(ending) && too_brief ? OomCheck::cached : OomCheck::query;
}

void give_verdict(const Ending& ending, MemoryKill memory_kill, Result& result) {
  const wire::Exit exit = ending.exit.value_or(wire::Exit{.signal = SIGKILL});
  result.cpu_ms = static_cast<double>(exit.cpu_micros) / 1000;
  result.peak_memory_bytes = exit.peak_memory;
  result.stopped_compiling = ending.compiling;
  if (memory_kill != MemoryKill::no || exit.memory_kill) {
    result.status = Status::memory_limit;
    if (memory_kill == MemoryKill::presumed) {
      result.warnings.emplace_back(
          "the sandbox was killed, and memory is the likely cause: with systemd's cgroup driver, "
          "the engine can lose the report of such a kill");
    }
  } else if (ending.flooded) {
    result.status = Status::output_limit;
  } else if (ending.timed_out) {
    result.status = Status::timeout;
  } else {
    if (exit.signal != 0) result.signal = static_cast<int>(exit.signal);
    result.exit_code = static_cast<int>(exit.signal != 0 ? 128 + exit.signal : exit.code);
    result.status = result.exit_code == 0             ? Status::ok
                    : ending.compiling && ending.exit ? Status::compile_error
                                                      : Status::error;
    if (!ending.exit)
      result.warnings.emplace_back("the sandbox's supervisor was killed or tampered with");
  }
  if (ending.compiling && !result.exit_code)
    result.warnings.emplace_back("the limit was reached in the compile step");
}

}  // namespace mayfly
