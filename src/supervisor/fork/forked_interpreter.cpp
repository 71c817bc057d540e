#include "supervisor/fork/forked_interpreter.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <vector>

#include "base/require.hpp"
#include "supervisor/fork/differences.hpp"
#include "supervisor/programs.hpp"
#include "wire/descriptor_message.hpp"
#include "wire/fork_protocol.hpp"

namespace mayfly::supervisor {
namespace {

bool send_descriptors(const Fd& socket, std::string bytes, std::span<const Fd> descriptors) {
  std::vector<int> numbers;
  for (const Fd& fd : descriptors) numbers.push_back(fd.get());
  wire::DescriptorMessage message(bytes.data(), bytes.size());
  message.attach(numbers);
  return sendmsg(socket.get(), message.get(), MSG_NOSIGNAL) > 0;
}

std::string read_until_end(const Fd& pipe) {
  std::string text;
  std::array<char, 256> bytes{};
  while (true) {
    const ssize_t count = TEMP_FAILURE_RETRY(read(pipe.get(), bytes.data(), bytes.size()));
    if (count <= 0) return text;
    text.append(bytes.data(), static_cast<std::size_t>(count));
  }
}

}  // namespace

ForkedInterpreter::ForkedInterpreter(Fd template_socket, std::span<const Fd> join_files) {
  const char* const step = "ask the template for a fork";
  std::array<int, 2> report{};
  require(pipe2(report.data(), O_CLOEXEC) == 0, step);
  report_.reset(report[0]);
  std::array<int, 2> streams{};
  require(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, streams.data()) == 0, step);
  streams_.reset(streams[0]);

  static_assert(wire::fork_request::report == 0 && wire::fork_request::streams == 1);
  std::vector<Fd> request;
  request.emplace_back(report[1]);
  request.emplace_back(streams[1]);
  for (const std::string name : wire::fork_namespaces) {
    request.emplace_back(open(("/proc/self/ns/" + name).c_str(), O_RDONLY | O_CLOEXEC));
  }
  for (const Fd& file : join_files) request.emplace_back(fcntl(file.get(), F_DUPFD_CLOEXEC, 0));
  require(send_descriptors(template_socket, "f", request), step);
}

void ForkedInterpreter::wait_until_confined() {
  const std::string report = read_until_end(report_);
  report_.reset();
  if (const auto pid = wire::decode<wire::Count>(report)) {
    pid_ = static_cast<pid_t>(pid->count);
    return;
  }
  write_all(STDERR_FILENO, report.empty() ? "the template made no fork\n" : report + "\n");
  _exit(1);
}

wire::Texts ForkedInterpreter::differences() const { return differences_from_own(pid_); }

int ForkedInterpreter::resume(const wire::Spawn& spawn, std::span<const Fd> descriptors,
                              pid_t& pid) const {
  const std::string directory = spawn.directory.empty() ? "/workspace" : spawn.directory;
  if (access((directory + "/.").c_str(), X_OK) != 0) return errno;
  if (send_descriptors(streams_, directory, descriptors)) {
    pid = pid_;
    return 0;
  }
  if (errno != ETOOMANYREFS) return errno;
  // The kernel bounds the descriptors on their way for each user, and other guests can use that up.
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
  return start_program(spawn, descriptors, pid);
}

}  // namespace mayfly::supervisor
