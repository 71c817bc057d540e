#include "backend/common/owner.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <optional>

#include "base/files.hpp"
#include "base/text.hpp"
#include "base/time.hpp"

namespace mayfly {
namespace {

constexpr const char* expiry_label = "mayfly.expires";

// These are positions in /proc/PID/stat, counted from 1 as in proc(5).
constexpr std::size_t name_field = 2;
constexpr std::size_t state_field = 3;
constexpr std::size_t thread_count_field = 20;
constexpr std::size_t start_time_field = 22;

struct ProcessState {
  std::string pid;
  bool is_zombie = false;
  std::string start_time;
};

std::optional<ProcessState> state_of(std::string_view pid) {
  const auto stat = read_file(fmt::format("/proc/{}/stat", pid), {4 * kib});
  if (!stat) return std::nullopt;
  // The name is in brackets and may hold anything, so fields are counted from its end.
  const auto from_name_on = split(std::string_view(*stat).substr(stat->rfind(')') + 1), ' ');
  if (from_name_on.size() <= start_time_field - name_field) return std::nullopt;
  const auto field = [&](std::size_t position) { return from_name_on[position - name_field]; };
  // A process whose main thread has exited shows as a zombie while its other threads live on.
  return ProcessState{.pid = stat->substr(0, stat->find(' ')),
                      .is_zombie = field(state_field) == "Z" && field(thread_count_field) == "1",
                      .start_time = std::string(field(start_time_field))};
}

// Returns "boot id/PID namespace". It is empty if /proc does not show this process under its own
// pid, since /proc then describes another namespace.
std::string this_pid_namespace() {
  const auto boot_id = read_file("/proc/sys/kernel/random/boot_id", {kib});
  const auto self = state_of("self");
  if (!boot_id || !self || self->pid != std::to_string(getpid())) return "";
  struct stat pid_namespace {};
  if (stat("/proc/self/ns/pid", &pid_namespace) != 0) return "";
  return fmt::format("{}/{}", trim(*boot_id), pid_namespace.st_ino);
}

}  // namespace

std::string this_owner() {
  const auto self = state_of("self");
  return fmt::format("{}/{}/{}", this_pid_namespace(), getpid(), self ? self->start_time : "");
}

bool owner_is_gone(const std::string& owner) {
  const auto parts = split(owner, '/');
  if (parts.size() != 4) return false;
  const std::string pid_namespace = fmt::format("{}/{}", parts[0], parts[1]);
  const std::string_view pid_text = parts[2];
  const std::string_view start_time = parts[3];
  if (pid_namespace != this_pid_namespace()) return false;
  const auto pid = parse_whole(pid_text);
  if (!pid || *pid < 1 || *pid > INT32_MAX) return false;

  // /proc may hide other users' processes, but the null signal finds them.
  const bool was_signalled = kill(static_cast<pid_t>(*pid), 0) == 0;
  if (!was_signalled && errno == ESRCH) return true;
  const auto state = state_of(pid_text);
  return state && (state->is_zombie || state->start_time != start_time);
}

Labels owner_labels(std::chrono::seconds lifetime) {
  return {{owner_label, this_owner()},
          {expiry_label, std::to_string(unix_seconds() + lifetime.count())}};
}

bool is_abandoned(Labels labels) {
  const auto expiry = parse_whole(labels[expiry_label]);
  return expiry && (*expiry < unix_seconds() || owner_is_gone(labels[owner_label]));
}

}  // namespace mayfly
