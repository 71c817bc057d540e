#include "supervisor/fork/fork_request.hpp"

#include <fcntl.h>
#include <sys/socket.h>

#include <array>
#include <utility>
#include <vector>

#include "base/require.hpp"
#include "supervisor/fork/differences.hpp"
#include "supervisor/send_descriptors.hpp"
#include "wire/fork_protocol.hpp"

namespace mayfly::supervisor {
namespace {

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

ForkRequest::ForkRequest(Fd template_socket, std::span<const Fd> join_files) {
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
  std::array any_byte{'f'};
  require(send_descriptors(template_socket, any_byte, request) > 0, step);
}

WaitingInterpreter ForkRequest::await_fork() {
  const std::string report = read_until_end(report_);
  report_.reset();
  const auto number = wire::decode<wire::Count>(report);
  if (!number) {
    write_all(STDERR_FILENO, report.empty() ? wire::no_fork_line : report + "\n");
    _exit(1);
  }
  const auto pid = static_cast<pid_t>(number->count);
  return {pid, std::move(streams_), differences_from_own(pid)};
}

}  // namespace mayfly::supervisor
