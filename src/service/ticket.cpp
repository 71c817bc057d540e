#include "service/ticket.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/fail.hpp"
#include "base/log.hpp"
#include "base/text.hpp"

namespace mayfly::service {

Expected<Result> RunTicket::run(const OutputCallback& on_output) && {
  // These locals release the slot, the turn and the request's bytes as soon as the run has ended.
  const Ticket ticket = std::move(ticket_);
  const Request request = std::move(request_);
  const SessionHandle& session = ticket.turn.session;
  const std::stop_token& stop = ticket.caller.stop;

  ticket.caller.failure_recorded = true;
  const Deadline start = Clock::now();
  auto result = session ? session->session_.run(request, on_output, stop)
                        : runner_->run(request, on_output, stop);
  const Clock::duration taken = Clock::now() - start;

  if (!result) {
    metrics_.count_error(result.error().code);
    log::warn(fmt::format("a run of the key {} failed: {}", quote(request.caller),
                          result.error().message));
    return result;
  }
  const Policy& policy = session ? session->policy() : runner_->policy();
  metrics_.count_run(policy.name(), *result, taken);
  log::info(fmt::format("run {} {} in {:.1f} ms, {}, policy {}, key {}", result->id,
                        to_string(result->status), to_millis(taken), result->warm ? "warm" : "cold",
                        policy.name(), quote(request.caller)));
  return result;
}

void RunTicket::refund() && {
  const Ticket ticket = std::move(ticket_);
  ticket.admission.refund(ticket.caller, request_.end_user, Allowance::runs);
}

Expected<std::string> FileTicket::read(const std::string& path) {
  const auto reserved = reserve_reply(size_of(path));
  if (!reserved) return failure(reserved);
  return session().get_file(path, ticket_.caller.stop);
}

Expected<void> FileTicket::write(const File& file) {
  return session().put_file(file, ticket_.caller.stop);
}

Expected<std::vector<FileInfo>> FileTicket::list(const std::string& path, int depth) {
  return session().list_files(path, depth, ticket_.caller.stop);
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
