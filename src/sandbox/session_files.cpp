#include "sandbox/session_files.hpp"

#include <fmt/core.h>

#include <cerrno>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "request/limits.hpp"
#include "sandbox/returned_files.hpp"

namespace mayfly {
namespace {

using Event = Channel::Event;
using wire::Type;

Failure explain(const wire::Access& access, std::string_view payload) {
  const int error = static_cast<int>(std::min<wire::Number>(
      wire::decode<wire::Fault>(payload).value_or(wire::Fault{}).error, INT16_MAX));
  const std::string path = quote(access.path);
  const std::string message = fmt::format("{}: {}", path, errno_text(error));
  switch (error) {
    case ENOENT:
      return fail("file_not_found", "the session has no file " + path,
                  "List its files to see which it has.");
    case EEXIST:
      return fail("file_exists", message, "Use another name.");
    case EFBIG:
      return fail("request_too_large",
                  fmt::format("{} is larger than {}", path, format_size({access.limit})),
                  "Split or compress it, or raise limits.files in the policy.");
    case E2BIG:
      return fail("request_too_large",
                  fmt::format("there are more than {} entries to list", wire::max_listed),
                  "List a folder further down.");
    case ENOSPC:
      return fail("request_too_large", message,
                  "Remove other files, or raise filesystem.workspace in the policy.");
    case EAGAIN:
      return fail_for_now("file_refused", path + " changed while it was read", "Ask again.");
    default:
      return fail("file_refused", error == EINVAL ? path + " is not a regular file" : message,
                  "Use a regular file below /workspace, /home/user or /tmp.");
  }
}

bool take_entry(std::string_view payload, const wire::Access& access,
                std::vector<FileInfo>& entries) {
  const auto entry = wire::decode<wire::Entry>(payload);
  if (!entry || entries.size() >= wire::max_listed || !entry->path.starts_with(access.path) ||
      !(entry->path == access.path || is_sandbox_path(entry->path)) ||
      (access.path.empty() && entry->path.starts_with('/'))) {
    return false;
  }
  entries.push_back({entry->path, entry->size, static_cast<std::uint16_t>(entry->mode),
                     std::chrono::sys_seconds(std::chrono::seconds(
                         std::min<wire::Number>(entry->modified_seconds, UINT32_MAX)))});
  return true;
}

}  // namespace

Expected<Accessed> access_files(Sandbox& sandbox, const wire::Access& access,
                                const std::stop_token& stop) {
  Channel& channel = sandbox.channel;
  channel.send(Type::access, wire::encode(access));
  Accessed accessed;
  Result returned;
  const Bytes limit{access.kind == wire::Access::get ? access.limit : 0};
  ReturnedFiles files(limit, returned);
  for (const Deadline deadline = Clock::now() + startup_limit + time_to_collect(limit);
       !files.done();) {
    const Event event = Clock::now() < deadline ? channel.next(deadline, stop) : Event::deadline;
    if (event == Event::stopped) return cancelled();
    const wire::Frame& frame = channel.frame();
    if (event == Event::frame && frame.type == Type::fault) return explain(access, frame.payload);
    sandbox.finished =
        event == Event::frame &&
        (frame.type == Type::entry ? take_entry(frame.payload, access, accessed.entries)
                                   : files.take(frame));
    if (!sandbox.finished) return cancelled();
  }
  if (!returned.files.empty()) accessed.content = std::move(returned.files.front().content);
  return accessed;
}

}  // namespace mayfly
