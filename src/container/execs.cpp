#include "container/execs.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <system_error>
#include <utility>

#include "base/crypto.hpp"
#include "base/fail.hpp"
#include "container/files.hpp"
#include "container/guest_process.hpp"

namespace mayfly::container {
namespace {

// This counts those that run, and those that wait for their start.
constexpr std::int64_t max_unfinished_execs = 64;
constexpr std::size_t max_remembered_execs = 256;
// What Docker gives for an exec whose program cannot be started.
constexpr int cannot_start = 126;
// A finished exec keeps so much of each argument, for its inspection.
constexpr std::size_t max_remembered_arguments = 16;
constexpr std::size_t max_remembered_argument_size = 256;

void shorten(ProcessConfig& config) {
  config.env = {};
  if (config.command.size() > max_remembered_arguments) {
    config.command.resize(max_remembered_arguments);
  }
  for (std::string& argument : config.command) {
    argument = argument.substr(0, max_remembered_argument_size);
  }
}

}  // namespace

Execs::Execs(const Context& context, const Blueprint& blueprint, Files& files,
             std::function<void()> on_memory_kill)
    : context_(context),
      blueprint_(blueprint),
      files_(files),
      on_memory_kill_(std::move(on_memory_kill)) {}

Execs::~Execs() {
  for (Exec& exec : execs_) {
    if (exec.thread.joinable()) exec.thread.join();
  }
}

Execs::Exec* Execs::find(const std::string& id) {
  const auto found =
      std::ranges::find_if(execs_, [&](const Exec& exec) { return exec.status.id == id; });
  return found == execs_.end() ? nullptr : &*found;
}

void Execs::forget_oldest_finished() {
  const auto oldest = std::ranges::find_if(
      execs_, [](const Exec& exec) { return exec.status.exit_code.has_value(); });
  if (oldest != execs_.end()) execs_.erase(oldest);
}

Expected<std::string> Execs::create(ProcessConfig config) {
  auto plan = plan_exec(config, blueprint_.main, context_.spec());
  if (!plan) return failure(plan);
  const std::lock_guard lock(mutex_);
  const auto is_unfinished = [](const Exec& exec) { return !exec.status.exit_code; };
  if (std::ranges::count_if(execs_, is_unfinished) >= max_unfinished_execs) {
    return fail_retryable(
        "too_many_execs",
        fmt::format("the container has {} execs that have not finished", max_unfinished_execs),
        "Start those that you have created, and wait for them to end.");
  }
  if (execs_.size() >= max_remembered_execs) forget_oldest_finished();
  // A finished thread keeps its stack until it is joined.
  for (Exec& exec : execs_) {
    if (exec.status.exit_code && exec.thread.joinable()) exec.thread.join();
  }
  execs_.push_back({.status = {random_hex(32), std::move(config)}, .plan = std::move(*plan)});
  return execs_.back().status.id;
}

std::optional<ExecStatus> Execs::status(const std::string& id) const {
  const std::lock_guard lock(mutex_);
  for (const Exec& exec : execs_) {
    if (exec.status.id == id) return exec.status;
  }
  return std::nullopt;
}

Expected<std::shared_ptr<Streams>> Execs::start(const std::string& id,
                                                const std::shared_ptr<LiveSandbox>& live,
                                                service::Caller& caller) {
  std::unique_lock lock(mutex_);
  Exec* const exec = find(id);
  if (exec == nullptr || exec->was_started) {
    return fail("conflict", "the exec has been started already", "Create a new one.");
  }
  // An exec stays in the list until it has an exit code.
  exec->was_started = true;
  lock.unlock();

  auto streams = std::make_shared<Streams>();
  const auto launched = launch(*exec, live, streams, caller);
  if (launched) return streams;
  const Error& error = launched.error();
  if (error.code == "program_missing" || error.code == "program_denied") {
    streams->output().append(Stream::out, "exec failed: " + error.message + "\r\n");
    finish(*exec, cannot_start, *streams);
    return streams;
  }
  finish(*exec, cannot_start, *streams);
  return failure(launched);
}

Expected<void> Execs::launch(Exec& exec, const std::shared_ptr<LiveSandbox>& live,
                             const std::shared_ptr<Streams>& streams, service::Caller& caller) {
  const service::Claim call = live->begin_call();
  auto slot = context_.service.admit(caller, service::Allowance::runs, {});
  if (!slot) return failure(slot);
  auto updated = files_.update_binds(live->sandbox(), streams->output(), caller.stop);
  if (!updated) return updated;
  const auto process = std::make_shared<GuestProcess>(context_, blueprint_, live, streams);
  if (auto started = process->start(exec.plan, GuestProcess::Role::exec, caller.stop); !started) {
    return started;
  }
  streams->connect(process);

  const Millis timeout = context_.spec().limits.timeout;
  const auto deadlines = [timeout, end = Clock::now() + timeout]() -> std::optional<std::string> {
    if (Clock::now() < end) return std::nullopt;
    return "it passed the policy's limits.timeout of " + format_duration(timeout);
  };
  auto follow = [this, &exec, live, streams, process, deadlines,
                 slot = std::move(*slot)]() mutable {
    const Outcome outcome = process->follow(deadlines);
    files_.write_binds_back(live->sandbox(), streams->output());
    if (outcome.out_of_memory) on_memory_kill_();
    slot.release();
    finish(exec, outcome.exit_code, *streams);
  };

  const std::lock_guard lock(mutex_);
  try {
    exec.thread = std::jthread(std::move(follow));
  } catch (const std::system_error& cause) {
    return no_thread(cause);
  }
  exec.process = process;
  exec.status.is_running = true;
  return {};
}

// A client inspects the exec as soon as its stream has closed, so the exit code is set first.
void Execs::finish(Exec& exec, int exit_code, Streams& streams) {
  {
    const std::lock_guard lock(mutex_);
    exec.status.is_running = false;
    exec.status.exit_code = exit_code;
    shorten(exec.status.config);
    exec.plan = {};
    exec.process.reset();
    changed_.notify_all();
  }
  streams.close();
}

void Execs::resize(const std::string& id, TerminalSize size) {
  const std::lock_guard lock(mutex_);
  Exec* const exec = find(id);
  if (exec == nullptr) return;
  if (exec->process) {
    exec->process->resize(size);
  } else if (!exec->was_started) {
    exec->plan.terminal_size = size;
  }
}

bool Execs::wait_until_none_runs(Deadline deadline) {
  const auto is_under_way = [](const Exec& exec) {
    return exec.was_started && !exec.status.exit_code;
  };
  std::unique_lock lock(mutex_);
  return changed_.wait_until(lock, deadline,
                             [&] { return std::ranges::none_of(execs_, is_under_way); });
}

}  // namespace mayfly::container
