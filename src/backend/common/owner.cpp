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

struct ProcessState {
  std::string pid;
  bool zombie;
  std::string start_time;
};

std::optional<ProcessState> state_of(std::string_view pid) {
  const auto stat = read_file(fmt::format("/proc/{}/stat", pid), {4 * kib});
  if (!stat) return std::nullopt;
  // The name, in brackets, may hold anything. The state is the third field, the number of threads
  // the 20th and the start the 22nd.
  const auto fields = split(std::string_view(*stat).substr(stat->rfind(')') + 1), ' ');
  if (fields.size() < 21) return std::nullopt;
  return ProcessState{stat->substr(0, stat->find(' ')), fields[1] == "Z" && fields[18] == "1",
                      std::string(fields[20])};
}

// "boot id/PID namespace"; empty where /proc does not show this process under its own pid.
std::string this_place() {
  const auto boot = read_file("/proc/sys/kernel/random/boot_id", {kib});
  const auto self = state_of("self");
  struct stat space {};
  if (!boot || !self || self->pid != std::to_string(getpid()) ||
      stat("/proc/self/ns/pid", &space) != 0) {
    return "";
  }
  return fmt::format("{}/{}", trim(*boot), space.st_ino);
}

}  // namespace

std::string this_owner() {
  const auto self = state_of("self");
  return fmt::format("{}/{}/{}", this_place(), getpid(), self ? self->start_time : "");
}

bool owner_is_gone(const std::string& owner) {
  const auto parts = split(owner, '/');
  if (parts.size() != 4 || fmt::format("{}/{}", parts[0], parts[1]) != this_place()) return false;
  const auto pid = parse_whole(parts[2]);
  if (!pid || *pid < 1 || *pid > INT32_MAX) return false;
  // /proc may hide other users' processes; a null signal does not.
  if (kill(static_cast<pid_t>(*pid), 0) != 0 && errno == ESRCH) return true;
  const auto state = state_of(parts[2]);
  return state && (state->zombie || state->start_time != parts[3]);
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
