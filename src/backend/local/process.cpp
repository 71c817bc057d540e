#include "backend/local/process.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/wait.h>

#include <array>
#include <thread>

#include "base/fail.hpp"
#include "base/fd.hpp"
#include "base/files.hpp"
#include "base/spawn.hpp"
#include "base/text.hpp"
#include "base/time.hpp"

namespace mayfly::local {
namespace {

Failure not_started(const std::string& program, int error) {
  return fail_for_now(
      "start_failed", fmt::format("cannot start {}: {}", printable(program), errno_text(error)),
      "Check this process's limits, and that the cache's disk allows programs to run.");
}

}  // namespace

Expected<pid_t> spawn(std::vector<std::string> argv, const std::vector<int>& descriptors) {
  const int count = static_cast<int>(descriptors.size());
  // Copies above the numbers that they will take, so that no dup2 closes one that is still needed.
  std::vector<Fd> copies;
  for (const int fd : descriptors) {
    if (!copies.emplace_back(fcntl(fd, F_DUPFD_CLOEXEC, count))) return not_started(argv[0], errno);
  }
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (int number = 0; const Fd& copy : copies)
    posix_spawn_file_actions_adddup2(&actions, copy.get(), number++);
  posix_spawn_file_actions_addclosefrom_np(&actions, count);
  posix_spawnattr_t attributes;
  init_with_default_signals(attributes, POSIX_SPAWN_SETSID);
  const std::vector<char*> words = pointers_to(argv);
  std::string path = "PATH=/usr/sbin:/usr/bin:/sbin:/bin";
  const std::array<char*, 2> env{path.data(), nullptr};
  pid_t child = 0;
  int error = 0;
  // A program that was just written is busy while another thread's child still has it open.
  for (int tries = 0; tries < 100; ++tries) {
    error = posix_spawn(&child, words[0], &actions, &attributes, words.data(), env.data());
    if (error != ETXTBSY) break;
    std::this_thread::sleep_for(10ms);
  }
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) return not_started(argv[0], error);
  return child;
}

bool wait_for(pid_t child) {
  // In a program that reaps or ignores all children, the status is lost.
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  return status == 0;
}

Expected<std::string> run_tool(const std::vector<std::string>& argv) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return not_started(argv[0], errno);
  Fd ours(ends[0]);
  const auto child =
      spawn(argv, {Fd(open("/dev/null", O_RDONLY | O_CLOEXEC)).get(), Fd(ends[1]).get(), ends[1]});
  if (!child) return failure(child);
  std::string said = read_to_end(ours.get(), argv[0], {mib}).value_or("");
  ours.reset();
  if (wait_for(*child)) return said;
  return fail("start_failed",
              fmt::format("{} failed: {}", printable(argv[0]), printable(trim(said))),
              "Check that it is installed whole, and the room on the cache's disk.");
}

}  // namespace mayfly::local
