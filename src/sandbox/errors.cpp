#include "sandbox/errors.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>

#include "base/text.hpp"
#include "wire/frames.hpp"

namespace mayfly {
namespace {

// The number comes from the supervisor, so it may be anything.
int errno_of(const wire::Fault& fault) {
  return static_cast<int>(std::min<wire::Number>(fault.error, INT16_MAX));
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
      return fail_retryable("file_refused", path + " changed while it was read", "Ask again.");
    default:
      return fail("file_refused", error == EINVAL ? path + " is not a regular file" : message,
                  "Use a regular file below /workspace, /home/user or /tmp.");
  }
}

}  // namespace mayfly
