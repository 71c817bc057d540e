#include "backend/greeting.hpp"

#include <poll.h>

#include "wire/frames.hpp"

namespace mayfly {

// Only a policy with a very large `env` has a greeting that does not fit into the stream at once.
void greet(Lease& lease, const wire::Confinement& confinement) {
  std::string frame;
  wire::append_frame(frame, wire::Type::confine, wire::encode(confinement));
  for (const Deadline end = Clock::now() + 20s; !frame.empty() && Clock::now() < end;) {
    frame.erase(0, lease.write(frame));
    pollfd writable{lease.write_fd(), POLLOUT, 0};
    if (!frame.empty()) poll(&writable, 1, millis_until(end));
  }
}

}  // namespace mayfly
