#include "service/ticket.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/fail.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "runner/grader.hpp"
#include "runner/series.hpp"
#include "runner/session_parts.hpp"

namespace mayfly::service {

Expected<Result> RunTicket::run(const OutputCallback& on_output) && {
  // These locals release the slot, the turn and the request's bytes as soon as the run has ended.
  const Ticket ticket = std::move(ticket_);
  const Request request = std::move(request_);
  const SessionHandle& session = ticket.turn.session;
  const std::stop_token& stop = ticket.caller.stop;

  ticket.caller.failure_recorded = true;
  const Deadline start = Clock::now();
  Expected<Result> result;
  if (session) {
    result = session->session_.run(request, on_output, stop);
  } else if (series_ != nullptr) {
    result = series_->run(request, on_output, stop);
  } else {
    result = runner_->run(request, on_output, stop);
  }
  const Clock::duration taken = Clock::now() - start;

  const Policy& policy = session ? session->policy() : runner_->policy();
  const Metrics::Source source{policy.name(), request.caller};
  if (!result) {
    metrics_.count_error(source, result.error().code);
    log::warn(fmt::format("a run of the key {} failed: {}", quote(request.caller),
                          result.error().message));
    return result;
  }
  metrics_.count_run(source, *result, taken);
  log::info(fmt::format("run {} {} in {:.1f} ms, {}, policy {}, key {}", result->id,
                        to_string(result->status), to_millis(taken), result->warm ? "warm" : "cold",
                        policy.name(), quote(request.caller)));
  return result;
}

void RunTicket::refund() && {
  const Ticket ticket = std::move(ticket_);
  ticket.admission.refund(ticket.caller, request_.end_user, Allowance::runs);
}

Expected<Grade> GradeTicket::grade(const Judge& judge) && {
  const Policy& policy = runner_->policy();
  const std::string& key = request_.solution.caller;
  const Deadline start = Clock::now();
  Deadline turn_ends = start + policy.timeout();
  const auto should_pause = [&] {
    return Clock::now() >= turn_ends && ticket_.admission.queue().waiting() > 0;
  };
  const auto wait_for_turn = [&] {
    auto admitted = wait_for_next_turn();
    turn_ends = Clock::now() + policy.timeout();
    return admitted;
  };

  ticket_.caller.failure_recorded = true;
  auto grade = grade_solution(RunnerParts::of(*runner_), request_,
                              {should_pause, wait_for_turn, judge}, ticket_.caller.stop);
  ticket_.slot.release();
  if (!grade) {
    metrics_.count_error({policy.name(), key}, grade.error().code);
    log::warn(fmt::format("a grade of the key {} failed: {}", quote(key), grade.error().message));
    return grade;
  }
  metrics_.count_grade({policy.name(), key}, *grade);
  log::info(fmt::format("grade {} {}, {} of {} cases passed in {:.1f} ms, policy {}, key {}",
                        grade->id, to_string(grade->status), grade->passed, grade->cases.size(),
                        to_millis(Clock::now() - start), policy.name(), quote(key)));
  return grade;
}

// A refusal would waste the cases that are done, so the grade lines up until it is let in.
Expected<void> GradeTicket::wait_for_next_turn() {
  constexpr Millis retry_pause = 100ms;
  ticket_.slot.release();
  // The room for the reply is still set aside.
  const Queue::Entry entry =
      queue_entry(ticket_.caller, request_.solution.end_user, {.memory = cost_.memory});
  do {
    auto slot = ticket_.admission.queue().enter(entry, ticket_.caller.stop);
    if (slot) {
      ticket_.slot = std::move(*slot);
      return {};
    }
  } while (sleep_for(retry_pause, ticket_.caller.stop));
  return cancelled();
}

Expected<std::string> FileTicket::read(const std::string& path) {
  const auto reserved = reserve_reply(size_of(path));
  if (!reserved) return failure(reserved);
  return session().get_file(path, ticket_.caller.stop);
}

Expected<void> FileTicket::write(const File& file, const wire::Texts& metadata) {
  return SessionParts::of(session()).files.put(file, ticket_.caller.stop, metadata);
}

Expected<std::vector<FileInfo>> FileTicket::list(const std::string& path, int depth) {
  return session().list_files(path, depth, ticket_.caller.stop);
}

Expected<std::vector<FileDetails>> FileTicket::describe(const std::string& path, int depth) {
  return SessionParts::of(session()).files.describe(path, depth, ticket_.caller.stop);
}

Expected<std::string> FileTicket::watch(const WatchRequest& request) {
  return SessionParts::of(session()).files.watch(request, ticket_.caller.stop);
}

Expected<void> FileTicket::remove(const std::string& path) {
  return session().remove_file(path, ticket_.caller.stop);
}

Expected<void> FileTicket::move(const std::string& from, const std::string& to) {
  return session().move_file(from, to, ticket_.caller.stop);
}

Expected<void> FileTicket::make_folder(const std::string& path) {
  return session().make_folder(path, ticket_.caller.stop);
}

// Returns 0 for a file that cannot be examined; reading it then reports the cause.
std::int64_t FileTicket::size_of(const std::string& path) {
  const auto entries = list(path, 0);
  if (!entries || entries->empty()) return 0;
  // The size comes from the sandbox, so it is not trusted beyond what a read can return.
  const std::int64_t largest = ticket_.turn.session->policy().max_result_bytes();
  return std::clamp<std::int64_t>(entries->front().size, 0, largest);
}

Expected<void> FileTicket::reserve_reply(std::int64_t bytes) {
  if (ticket_.caller.account.try_reserve_reply(bytes)) return {};
  // The call holds nothing but its session while it waits for its key's bytes.
  ticket_.slot.release();
  ticket_.caller.account.hold_reply(0);
  auto slot = ticket_.admission.wait(ticket_.caller, ticket_.turn.session->end_user(),
                                     Allowance::file_calls, {.reply_bytes = bytes});
  if (!slot) return failure(slot);
  ticket_.slot = std::move(*slot);
  return {};
}

}  // namespace mayfly::service
