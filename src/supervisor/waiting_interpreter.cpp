#include "supervisor/waiting_interpreter.hpp"

#include <sys/wait.h>

#include <cerrno>
#include <csignal>
#include <vector>

#include "supervisor/programs.hpp"
#include "wire/descriptor_message.hpp"

namespace mayfly::supervisor {

bool send_descriptors(const Fd& socket, std::string bytes, std::span<const Fd> descriptors) {
  std::vector<int> numbers;
  for (const Fd& fd : descriptors) numbers.push_back(fd.get());
  wire::DescriptorMessage message(bytes.data(), bytes.size());
  message.attach(numbers);
  return sendmsg(socket.get(), message.get(), MSG_NOSIGNAL) > 0;
}

int WaitingInterpreter::resume(const wire::Spawn& spawn, std::span<const Fd> descriptors,
                               pid_t& started) const {
  const std::string directory = spawn.directory.empty() ? "/workspace" : spawn.directory;
  if (access((directory + "/.").c_str(), X_OK) != 0) return errno;
  if (send_descriptors(socket, directory, descriptors)) {
    started = pid;
    return 0;
  }
  if (errno != ETOOMANYREFS) return errno;
  // The kernel bounds the descriptors on their way for each user, and other guests can use that up.
  kill(pid, SIGKILL);
  waitpid(pid, nullptr, 0);
  return start_program(spawn, descriptors, started);
}

}  // namespace mayfly::supervisor
