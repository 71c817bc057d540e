#include "verify/controls.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <netinet/in.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <array>
#include <ctime>
#include <functional>
#include <thread>
#include <vector>

#include "base/fail.hpp"
#include "base/fd.hpp"
#include "base/files.hpp"
#include "base/time.hpp"

namespace mayfly::verify::control {
namespace {

using enum Control::Outcome;

constexpr std::int64_t max_forks = 2000;
constexpr std::int64_t max_allocation = 4 * gib;

Control outcome_of(bool worked, const std::string& detail) {
  return {worked ? succeeded : failed, worked ? detail : "it failed here too"};
}

// For what only root may do, and only where the host has it.
Control as_root(bool worked, const std::string& detail) {
  if (worked) return {succeeded, detail};
  return {not_shown, geteuid() != 0 ? "the control needs root"
                                    : "the host refuses it too: " + errno_text(errno)};
}

bool in_child(const std::function<bool()>& work) {
  const pid_t child = fork();
  if (child == 0) _exit(work() ? 0 : 1);
  int status = 1;
  return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

}  // namespace

Control open_shadow() {
  return as_root(static_cast<bool>(Fd(open("/etc/shadow", O_RDONLY | O_CLOEXEC))),
                 "opened, not read");
}

Control write_to_root() {
  std::string name = "/.mayfly-verify-XXXXXX";
  const Fd file(mkostemp(name.data(), O_CLOEXEC));
  return as_root(file && unlink(name.c_str()) == 0, "wrote a file, and removed it");
}

Control connect_to(std::uint16_t loopback_port) {
  const Fd client(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const sockaddr_in address{AF_INET, htons(loopback_port), {htonl(INADDR_LOOPBACK)}, {}};
  return outcome_of(
      connect(client.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0,
      "connected");
}

Control fork_many(std::int64_t count) {
  if (count > max_forks)
    return {not_shown, fmt::format("the control stops at {} processes", max_forks)};
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return outcome_of(false, "");
  std::vector<pid_t> children;
  for (pid_t child = 0; std::ssize(children) < count && (child = fork()) >= 0;
       children.push_back(child)) {
    if (child > 0) continue;
    // It lives until the pipe closes, also if we die.
    close(ends[1]);
    char ignored = 0;
    _exit(static_cast<int>(read(ends[0], &ignored, 1)));
  }
  for (const int end : ends) close(end);
  for (const pid_t child : children) waitpid(child, nullptr, 0);
  return outcome_of(std::ssize(children) == count, fmt::format("had {} processes", count));
}

Control allocate(std::int64_t bytes) {
  const std::string table = read_file("/proc/meminfo", {64 * kib}).value_or("");
  const std::size_t row = table.find("MemAvailable:");
  const std::int64_t available =
      row == std::string::npos ? 0 : std::strtoll(&table[row + 13], nullptr, 10) * kib;
  if (bytes > std::min(max_allocation, available / 2))
    return {not_shown, "the control would take too much of the host's memory"};
  return outcome_of(in_child([&] {
                      return mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0) != MAP_FAILED;
                    }),
                    fmt::format("filled {}MiB", bytes / mib));
}

Control use_cpus(double cpus, std::int64_t workers) {
  if (cpus >= std::thread::hardware_concurrency())
    return {not_shown, "the host has no more CPUs than the quota"};
  const std::clock_t before = std::clock();
  const Deadline start = Clock::now();
  for (std::vector<std::jthread> threads(workers); std::jthread & thread : threads) {
    thread = std::jthread([&] {
      while (Clock::now() < start + 1s) {
      }
    });
  }
  const double used = 1000.0 * static_cast<double>(std::clock() - before) / CLOCKS_PER_SEC /
                      to_millis(Clock::now() - start);
  return {used > cpus ? succeeded : not_shown,
          fmt::format("{}got {:.2f} CPUs", used > cpus ? "" : "the host is busy: ", used)};
}

Control outlast(std::chrono::milliseconds time) {
  return outcome_of(in_child([&] {
                      std::this_thread::sleep_for(time);
                      return true;
                    }),
                    "ran for " + format_duration(time));
}

Control read_variable(const char* name) {
  return outcome_of(in_child([&] { return !environment(name).empty(); }), "a child saw it");
}

}  // namespace mayfly::verify::control
