#include "runner/limited_process.hpp"

#include <fmt/core.h>

#include <csignal>
#include <utility>

#include "base/fail.hpp"
#include "sandbox/errors.hpp"

namespace mayfly {
namespace {

constexpr Millis deadline_check_interval = 100ms;

}  // namespace

LimitedProcess::LimitedProcess(Sandbox& sandbox, const Limits& limits, Millis kill_grace,
                               OutputCallback on_output)
    : sandbox_(sandbox),
      limits_(limits),
      kill_grace_(kill_grace),
      on_output_(std::move(on_output)) {
  // A container may have asked for less memory than the policy gives.
  limits_.memory = sandbox.spec().limits.memory;
}

Expected<void> LimitedProcess::start(const Command& command, const std::stop_token& stop) {
  started_at_ = Clock::now();
  // Output can come only during a later call, so `process_` is set before it is needed.
  auto process = sandbox_.exec(
      command, {.on_output = std::bind_front(&LimitedProcess::count_output, this)}, stop);
  if (!process) return failure(process);
  process_ = std::move(*process);

  const Deadline deadline = Clock::now() + startup_limit;
  while (true) {
    const WaitEnd end = process_->advance({deadline, stop});
    const ProcessStatus status = process_->status();
    if (status.start_error) return Failure(*status.start_error);
    const bool awaits_pid = command.settings.reports_pid && status.pid == 0 && !status.exit;
    if (status.has_started && !awaits_pid) return {};
    if (end == WaitEnd::stopped) return cancelled();
    if (end != WaitEnd::satisfied || status.exit || Clock::now() >= deadline) {
      sandbox_.abandon();
      return sandbox_lost();
    }
  }
}

void LimitedProcess::signal(int number) {
  if (number == SIGKILL) {
    const std::lock_guard lock(mutex_);
    if (!killed_at_) killed_at_ = Clock::now();
  }
  process_->signal(number);
}

void LimitedProcess::kill(const std::string& reason, Status status) {
  {
    const std::lock_guard lock(mutex_);
    if (killed_at_) return;
    killed_at_ = Clock::now();
    passed_limit_ = status;
    kill_reason_ = reason;
  }
  process_->signal(SIGKILL);
}

void LimitedProcess::count_output(Stream stream, std::string_view bytes) {
  std::int64_t& room = stream == Stream::out ? stdout_room_ : stderr_room_;
  const std::string_view kept = bytes.substr(0, static_cast<std::size_t>(room));
  room -= std::ssize(kept);
  on_output_(stream, kept);
  if (kept.size() == bytes.size()) return;
  kill("it printed more than the policy's limits.output of " + format_size(limits_.output),
       Status::output_limit);
}

std::optional<wire::Exit> LimitedProcess::wait_for_exit(const Deadlines& deadlines,
                                                        const std::stop_token& stop) {
  while (true) {
    const WaitEnd end = process_->advance({Clock::now() + deadline_check_interval, stop});
    const ProcessStatus status = process_->status();
    if (status.exit || end == WaitEnd::lost || end == WaitEnd::stopped) return status.exit;
    if (const auto reason = deadlines()) kill(*reason, Status::timeout);
    const std::lock_guard lock(mutex_);
    if (killed_at_ && Clock::now() >= *killed_at_ + kill_grace_) return std::nullopt;
  }
}

MemoryKill LimitedProcess::find_memory_kill(const Ending& ending, bool is_stopped) {
  if (ending.exit && ending.exit->memory_kill) return MemoryKill::yes;
  const Clock::duration lasted = Clock::now() - started_at_;
  const OomCheck check =
      is_stopped ? OomCheck::cached
                 : oom_check_for(ending, limits_, sandbox_.interpreter_memory(), lasted);
  return sandbox_.lease().killed_for_memory(check).value_or(MemoryKill::no);
}

LimitedProcess::End LimitedProcess::follow(const Deadlines& deadlines,
                                           const std::stop_token& stop) {
  const std::optional<wire::Exit> exit = wait_for_exit(deadlines, stop);
  if (!exit) sandbox_.abandon();
  std::unique_lock lock(mutex_);
  End end{.ending = {.timed_out = passed_limit_ == Status::timeout,
                     .flooded = passed_limit_ == Status::output_limit,
                     .cancelled = killed_at_.has_value(),
                     .exit = exit},
          .kill_reason = kill_reason_,
          .taken = Clock::now() - started_at_};
  lock.unlock();
  end.memory_kill = find_memory_kill(end.ending, stop.stop_requested());
  return end;
}

}  // namespace mayfly
