#include "supervisor/node_kernel.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include <cerrno>
#include <tuple>
#include <vector>

#include "supervisor/programs.hpp"

namespace mayfly::supervisor {

int NodeKernel::start(const wire::Spawn& spawn) {
  std::vector<Fd> guest_ends;
  stdin_file_.reset(memfd_create("stdin", MFD_CLOEXEC));
  if (!stdin_file_) return errno;
  guest_ends.push_back(duplicate(stdin_file_));
  std::array<int, 2> ends{};
  for (Fd& output : outputs_) {
    if (pipe2(ends.data(), O_CLOEXEC) != 0) return errno;
    output.reset(ends[0]);
    fcntl(output.get(), F_SETFL, O_NONBLOCK);
    guest_ends.emplace_back(ends[1]);
  }
  const int socket_type = SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK;
  if (socketpair(AF_UNIX, socket_type, 0, ends.data()) != 0) return errno;
  Fd control(ends[0]);
  guest_ends.emplace_back(ends[1]);

  pid_t pid = 0;
  if (const int error = start_program(spawn, guest_ends, pid); error != 0) return error;
  kernel_.adopt(pid, std::move(control), /*is_template=*/false);
  return 0;
}

int NodeKernel::lend_to(Streams& streams) {
  if (is_lent_) return EBUSY;
  lseek(stdin_file_.get(), 0, SEEK_SET);
  const int error = streams.borrow(stdin_file_, outputs_);
  is_lent_ = error == 0;
  return error;
}

// Node's descriptor shares its position with ours.
void NodeKernel::run(std::string_view cell) {
  lseek(stdin_file_.get(), 0, SEEK_SET);
  kernel_.run("", cell, {});
}

void NodeKernel::take_back() {
  is_lent_ = false;
  std::ignore = ftruncate(stdin_file_.get(), 0);
}

void NodeKernel::watch(PollSet& polls) {
  if (is_lent_) return;
  for (Fd& output : outputs_) {
    polls.add(output.get(), POLLIN, [&output] {
      if (!discard_output(output.get())) output.reset();
    });
  }
}

}  // namespace mayfly::supervisor
