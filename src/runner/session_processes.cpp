#include "runner/session_processes.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "audit/records.hpp"
#include "base/fail.hpp"
#include "base/scope_exit.hpp"
#include "runner/process_checks.hpp"

namespace mayfly {
namespace {

// A longer wait could overflow the clock, and no session lasts longer.
constexpr Millis max_patience = 24h;

std::int64_t size_of_command(const ProcessRequest& request) {
  std::int64_t size = 0;
  for (const std::string& word : request.command) size += std::ssize(word);
  return size;
}

Failure too_many_processes(const std::string& message) {
  return fail_retryable("too_many_processes", message, "Wait for one to end, or kill one.");
}

}  // namespace

SessionProcesses::SessionProcesses(Pipeline& pipeline, const std::string& session_id,
                                   const SessionOptions& options, SessionSandbox& sandbox)
    : pipeline_(pipeline),
      session_id_(session_id),
      options_(options),
      sandbox_(sandbox),
      free_room_(room_for_processes(pipeline.spec().limits).count) {}

// A process's thread may still call take_room, so the table must stay whole until each has ended.
SessionProcesses::~SessionProcesses() {
  sandbox_.end("it was closed");
  for (const ProcessInfo& process : describe_all()) std::ignore = wait(process.id, {}, {});
}

Expected<void> SessionProcesses::check(const ProcessRequest& request) const {
  if (sandbox_.has_ended()) return Failure(sandbox_.ended_error());
  const auto findings = check_process(request, options_, pipeline_.spec());
  if (!findings) return failure(findings);
  const std::lock_guard lock(mutex_);
  return check_place();
}

Expected<ProcessInfo> SessionProcesses::start(const ProcessRequest& request,
                                              const std::stop_token& stop) {
  if (sandbox_.has_ended()) return Failure(sandbox_.ended_error());
  const auto findings = check_process(request, options_, pipeline_.spec());
  const Expected<int> id = findings ? add_entry(size_of_command(request)) : failure(findings);
  if (!id) {
    const Request run = run_resembling(request, options_);
    std::ignore = pipeline_.record(audit::refusal_record(run, id.error()));
    return failure(id);
  }

  const auto process = std::make_shared<SessionProcess>(
      SessionProcess::Surroundings{pipeline_, session_id_, options_, sandbox_,
                                   std::bind_front(&SessionProcesses::take_room, this, *id)},
      *id, request, *findings);
  const Expected<void> started = process->start(request, stop);
  Dropped dropped;
  const std::lock_guard lock(mutex_);
  if (!started) {
    drop(*id, dropped);
    return failure(started);
  }
  entries_.at(*id).process = process;
  return process->log().info();
}

Expected<int> SessionProcesses::add_entry(std::int64_t command_size) {
  Dropped dropped;
  const std::lock_guard lock(mutex_);
  if (const auto has_place = check_place(); !has_place) return failure(has_place);
  if (!make_room(command_size, dropped)) {
    return too_many_processes("the output of the session's running processes fills their room");
  }
  while (entries_.size() > count_running() + max_ended_processes) drop_first_ended(dropped);
  ++last_id_;
  entries_[last_id_].size = command_size;
  free_room_ -= command_size;
  return last_id_;
}

bool SessionProcesses::take_room(int id, std::int64_t bytes) {
  Dropped dropped;
  const std::lock_guard lock(mutex_);
  if (!make_room(bytes, dropped)) return false;
  entries_.at(id).size += bytes;
  free_room_ -= bytes;
  return true;
}

std::size_t SessionProcesses::count_running() const {
  std::size_t count = 0;
  for (const auto& [id, entry] : entries_) {
    if (!entry.process || !entry.process->log().ended_at()) ++count;
  }
  return count;
}

Expected<void> SessionProcesses::check_place() const {
  if (count_running() < max_running_processes) return {};
  return too_many_processes(
      fmt::format("the session has its {} running processes", max_running_processes));
}

bool SessionProcesses::make_room(std::int64_t bytes, Dropped& dropped) {
  while (free_room_ < bytes) {
    if (!drop_first_ended(dropped)) return false;
  }
  return true;
}

bool SessionProcesses::drop_first_ended(Dropped& dropped) {
  std::optional<std::pair<Deadline, int>> first;
  for (const auto& [id, entry] : entries_) {
    const auto ended_at = entry.process ? entry.process->log().ended_at() : std::nullopt;
    if (ended_at && (!first || *ended_at < first->first)) first = {*ended_at, id};
  }
  if (first) drop(first->second, dropped);
  return first.has_value();
}

void SessionProcesses::drop(int id, Dropped& dropped) {
  dropped.push_back(std::move(entries_.extract(id).mapped()));
  free_room_ += dropped.back().size;
}

Expected<std::vector<ProcessInfo>> SessionProcesses::list() {
  if (sandbox_.has_ended()) return Failure(sandbox_.ended_error());
  sandbox_.activity().note_use();
  return describe_all();
}

std::vector<ProcessInfo> SessionProcesses::describe_all() const {
  std::vector<ProcessInfo> all;
  const std::lock_guard lock(mutex_);
  for (const auto& [id, entry] : entries_) {
    if (entry.process) all.push_back(entry.process->log().info());
  }
  return all;
}

Expected<std::shared_ptr<SessionProcess>> SessionProcesses::look_up(int id) const {
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(id);
  if (found != entries_.end() && found->second.process) return found->second.process;
  const bool was_started = id >= 1 && id <= last_id_;
  return fail("process_not_found",
              was_started ? fmt::format("the process {} has ended, and is no longer kept", id)
                          : fmt::format("the session has no process {}", id),
              "List the session's processes.");
}

Expected<std::shared_ptr<SessionProcess>> SessionProcesses::find(int id) {
  if (sandbox_.has_ended()) return Failure(sandbox_.ended_error());
  sandbox_.activity().note_use();
  return look_up(id);
}

Expected<ProcessOutput> SessionProcesses::read(int id, std::int64_t offset, Millis patience,
                                               const std::stop_token& stop) {
  const auto process = look_up(id);
  if (!process) return failure(process);
  const ProcessLog& log = (*process)->log();
  if (const std::int64_t size = log.output_size(); offset < 0 || offset > size) {
    return fail("invalid_request",
                fmt::format("the offset {} is outside the process's {} bytes", offset, size),
                "Start at 0, or at an offset that an earlier read has given.");
  }
  sandbox_.activity().begin_use();
  const ScopeExit leave([this] { sandbox_.activity().end_use(); });
  ProcessOutput output = log.read(offset, Clock::now() + std::min(patience, max_patience), stop);
  if (stop.stop_requested()) return cancelled();
  return output;
}

Expected<ProcessInfo> SessionProcesses::wait(int id, const OutputCallback& on_output,
                                             const std::stop_token& stop) {
  std::int64_t offset = 0;
  while (true) {
    auto output = read(id, offset, max_patience, stop);
    if (!output) return failure(output);
    if (output->ended) return std::move(*output->ended);
    if (on_output && !output->bytes.empty()) on_output(output->stream, output->bytes);
    offset = output->next_offset;
  }
}

}  // namespace mayfly
