#include "backend/local/process.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <thread>
#include <utility>

#include "base/fail.hpp"
#include "base/fd.hpp"
#include "base/files.hpp"
#include "base/spawn.hpp"
#include "base/text.hpp"
#include "base/time.hpp"

namespace mayfly::local {
namespace {

constexpr int max_busy_attempts = 100;

Failure not_started(const std::string& program, int error) {
  return fail_retryable(
      "start_failed", fmt::format("cannot start {}: {}", printable(program), errno_text(error)),
      "Check this process's limits, and that the cache's disk allows programs to run.");
}

}  // namespace

Expected<pid_t> spawn(std::vector<std::string> argv, const std::vector<int>& descriptors) {
  const int count = static_cast<int>(descriptors.size());
  // The copies lie above the numbers that they will take, so no dup2 closes one that is still
  // needed.
  std::vector<Fd> copies;
  for (const int fd : descriptors) {
    Fd copy(fcntl(fd, F_DUPFD_CLOEXEC, count));
    if (!copy) return not_started(argv[0], errno);
    copies.push_back(std::move(copy));
  }
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (std::size_t number = 0; number < copies.size(); ++number) {
    posix_spawn_file_actions_adddup2(&actions, copies[number].get(), static_cast<int>(number));
  }
  posix_spawn_file_actions_addclosefrom_np(&actions, count);
  posix_spawnattr_t attributes;
  init_with_default_signals(attributes, POSIX_SPAWN_SETSID);
  const std::vector<char*> words = pointers_to(argv);
  std::string path = "PATH=/usr/sbin:/usr/bin:/sbin:/bin";
  const std::array<char*, 2> env{path.data(), nullptr};
  pid_t child = 0;
  int error = 0;
  // A program that was just written is busy while another thread's child still has it open.
  for (int attempt = 0; attempt < max_busy_attempts; ++attempt) {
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
  TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
  return status == 0;
}

Expected<std::string> run_tool(const std::vector<std::string>& argv) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return not_started(argv[0], errno);
  Fd read_end(ends[0]);
  Fd write_end(ends[1]);
  const Fd no_input(open("/dev/null", O_RDONLY | O_CLOEXEC));
  const auto child = spawn(argv, {no_input.get(), write_end.get(), write_end.get()});
  if (!child) return failure(child);

  // The pipe ends only once no process has its write end open.
  write_end.reset();
  std::string output = read_to_end(read_end.get(), argv[0], {mib}).value_or("");
  // A program that prints past the limit must not block on the pipe.
  read_end.reset();
  const bool succeeded = wait_for(*child);
  if (succeeded) return output;
  return fail("start_failed",
              fmt::format("{} failed: {}", printable(argv[0]), printable(trim(output))),
              "Check that it is installed whole, and the room on the cache's disk.");
}

}  // namespace mayfly::local
