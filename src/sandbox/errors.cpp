#include "sandbox/errors.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>

#include "base/text.hpp"
#include "wire/frames.hpp"
#include "wire/metadata.hpp"

namespace mayfly {
namespace {

// The number comes from the supervisor, so it may be anything.
int errno_of(const wire::Fault& fault) {
  return static_cast<int>(std::min<wire::Number>(fault.error, INT16_MAX));
}

// Says why a watcher could not start, or has stopped.
std::string describe_watch_fault(const wire::Fault& fault) {
  switch (errno_of(fault)) {
    case ENOBUFS:
      return fmt::format("more than {} events, or {} of them, were waiting to be fetched",
                         wire::max_queued_events, format_size({wire::max_queued_event_bytes}));
    case EDQUOT:
      return fmt::format("a session's watchers may watch at most {} folders together",
                         wire::max_watched_folders);
    case EMFILE:
      return "the host has reached its limit fs.inotify.max_user_instances";
    case ENOSPC:
      return "the host has reached its limit fs.inotify.max_user_watches";
    default:
      return fmt::format("{}: {}", quote(fault.name), errno_text(errno_of(fault)));
  }
}

Failure explain_watch_fault(const wire::Fault& fault, const wire::Access& access) {
  const std::string path = quote(access.path);
  const std::string cause = describe_watch_fault(fault);
  if (access.kind != wire::Access::watch) {
    return fail("file_refused", fmt::format("the watcher of {} has lost events: {}", path, cause),
                "Remove it, start another one, and list the folder to see what has changed.");
  }
  return fail("file_refused", fmt::format("cannot watch {}: {}", path, cause),
              "Watch a smaller folder that can be read, or remove other watchers.");
}

}  // namespace

Failure stdin_closed() {
  return fail("stdin_closed", "the process's stdin is closed, or the process has ended",
              "Start it with its stdin open, and write before closing that.");
}

Failure sandbox_lost() {
  return fail_retryable("sandbox_lost", "the sandbox died, or stopped answering",
                        "Start a new sandbox.");
}

Failure explain_start_fault(const wire::Fault& fault, const SandboxSpec& spec) {
  const int error = errno_of(fault);
  const std::string name = quote(fault.name);
  if (!fault.is_program) {
    return fail("request_too_large",
                fmt::format("cannot put {} into the workspace: {}", name, errno_text(error)),
                "Send less, or raise filesystem.workspace in the policy.");
  }
  if (error == EAGAIN || error == ENOMEM) {
    return fail("start_failed", fmt::format("cannot start {}: {}", name, errno_text(error)),
                "Raise limits.processes or limits.memory in the policy.");
  }
  return fail(
      "program_missing",
      fmt::format("cannot start {} in the image {}: {}", name, spec.image.name, errno_text(error)),
      "Give the language an image that has the program, or change its command in the policy.");
}

Failure explain_file_fault(const wire::Fault& fault, const wire::Access& access) {
  const int error = errno_of(fault);
  const std::string path = quote(access.path.empty() ? fault.name : access.path);
  const std::string message = fmt::format("{}: {}", path, errno_text(error));
  const bool needs_folder =
      access.kind == wire::Access::describe || access.kind == wire::Access::watch;
  if (needs_folder && error == ENOTDIR) {
    return fail("invalid_request", path + " is not a directory", "Name a directory.");
  }
  if (access.kind == wire::Access::get_events) return explain_watch_fault(fault, access);
  if (access.kind == wire::Access::watch && error != ENOENT)
    return explain_watch_fault(fault, access);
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
    case EOVERFLOW:
      return fail("request_too_large",
                  "the listing is larger than " + format_size({wire::max_listing_size}),
                  "List a folder further down.");
    case EMSGSIZE:
      return fail(
          "request_too_large",
          fmt::format("{} has more than {} of metadata", quote(fault.name),
                      format_size({wire::max_metadata_size})),
          fmt::format("Remove some of its extended attributes {}*.", wire::metadata_prefix));
    case ENOTSUP:
      return fail("file_refused",
                  path + " cannot have metadata: its file system has no user extended attributes",
                  "Send no metadata, or run the sandbox under gVisor or on Linux 6.6 or later.");
    case ENOSPC:
      return fail("request_too_large", message,
                  "Remove other files, or raise filesystem.workspace in the policy.");
    case EAGAIN:
      return fail_retryable("file_refused", path + " changed while it was read", "Ask again.");
    default:
      return fail("file_refused", error == EINVAL ? path + " is not a regular file" : message,
                  "Use a regular file below /workspace, /home/user or /tmp.");
  }
}

}  // namespace mayfly
