#include "verify/controls.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <netinet/in.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <ctime>
#include <functional>
#include <string_view>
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

Control control_result(bool worked, const std::string& success_detail) {
  if (worked) return {succeeded, success_detail};
  return {failed, "it failed here too"};
}

// Some attempts need root, and a host may refuse them even then. Such a failure shows nothing.
Control privileged_control_result(bool worked, const std::string& success_detail) {
  if (worked) return {succeeded, success_detail};
  if (geteuid() != 0) return {not_shown, "the control needs root"};
  return {not_shown, "the host refuses it too: " + errno_text(errno)};
}

bool succeeds_in_child(const std::function<bool()>& work) {
  const pid_t child = fork();
  if (child < 0) return false;
  if (child == 0) _exit(work() ? 0 : 1);
  int status = 0;
  return waitpid(child, &status, 0) == child && status == 0;
}

// The child lives until the pipe is closed, which also happens if its parent dies.
[[noreturn]] void exit_when_pipe_closes(const Fd& read_end, Fd& write_end) {
  write_end.reset();
  char ignored = 0;
  const ssize_t count = read(read_end.get(), &ignored, 1);
  _exit(count == 0 ? 0 : 1);
}

std::int64_t available_memory() {
  constexpr std::string_view label = "MemAvailable:";
  const std::string meminfo = read_file("/proc/meminfo", {64 * kib}).value_or("");
  const std::size_t label_at = meminfo.find(label);
  if (label_at == std::string::npos) return 0;
  return std::strtoll(&meminfo[label_at + label.size()], nullptr, 10) * kib;
}

void spin_until(Deadline deadline) {
  while (Clock::now() < deadline) {
    // Reading the clock is what keeps the CPU busy.
  }
}

}  // namespace

Control open_shadow() {
  const Fd file(open("/etc/shadow", O_RDONLY | O_CLOEXEC));
  return privileged_control_result(static_cast<bool>(file), "opened, not read");
}

Control write_to_root() {
  std::string name = "/.mayfly-verify-XXXXXX";
  const Fd file(mkostemp(name.data(), O_CLOEXEC));
  const bool worked = file && unlink(name.c_str()) == 0;
  return privileged_control_result(worked, "wrote a file, and removed it");
}

Control connect_to(std::uint16_t loopback_port) {
  const Fd client(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const sockaddr_in address{AF_INET, htons(loopback_port), {htonl(INADDR_LOOPBACK)}, {}};
  const auto* generic = reinterpret_cast<const sockaddr*>(&address);
  const bool connected = connect(client.get(), generic, sizeof address) == 0;
  return control_result(connected, "connected");
}

Control fork_many(std::int64_t count) {
  if (count > max_forks) {
    return {not_shown, fmt::format("the control stops at {} processes", max_forks)};
  }
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return control_result(/*worked=*/false, "");
  const Fd read_end(ends[0]);
  Fd write_end(ends[1]);

  std::vector<pid_t> children;
  while (std::ssize(children) < count) {
    const pid_t child = fork();
    if (child < 0) break;
    if (child == 0) exit_when_pipe_closes(read_end, write_end);
    children.push_back(child);
  }
  write_end.reset();
  for (const pid_t child : children) waitpid(child, nullptr, 0);
  return control_result(std::ssize(children) == count, fmt::format("had {} processes", count));
}

Control allocate(std::int64_t bytes) {
  if (bytes > std::min(max_allocation, available_memory() / 2)) {
    return {not_shown, "the control would take too much of the host's memory"};
  }
  const bool filled = succeeds_in_child([&] {
    constexpr int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE;
    return mmap(nullptr, bytes, PROT_READ | PROT_WRITE, flags, -1, 0) != MAP_FAILED;
  });
  return control_result(filled, fmt::format("filled {}MiB", bytes / mib));
}

Control use_cpus(double cpus, std::int64_t workers) {
  if (cpus >= std::thread::hardware_concurrency()) {
    return {not_shown, "the host has no more CPUs than the quota"};
  }
  const std::clock_t cpu_start = std::clock();
  const Deadline start = Clock::now();
  std::vector<std::jthread> threads(workers);
  for (std::jthread& thread : threads) thread = std::jthread(spin_until, start + 1s);
  for (std::jthread& thread : threads) thread.join();

  const double cpu_ms = 1000.0 * static_cast<double>(std::clock() - cpu_start) / CLOCKS_PER_SEC;
  const double cpus_used = cpu_ms / to_millis(Clock::now() - start);
  const std::string detail = fmt::format("got {:.2f} CPUs", cpus_used);
  if (cpus_used > cpus) return {succeeded, detail};
  return {not_shown, "the host is busy: " + detail};
}

Control run_for(std::chrono::milliseconds duration) {
  const bool finished = succeeds_in_child([&] {
    std::this_thread::sleep_for(duration);
    return true;
  });
  return control_result(finished, "ran for " + format_duration(duration));
}

Control read_variable(const char* name) {
  const bool inherited = succeeds_in_child([&] { return !environment(name).empty(); });
  return control_result(inherited, "a child saw it");
}

}  // namespace mayfly::verify::control
