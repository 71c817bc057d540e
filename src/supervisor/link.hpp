#pragma once

#include <unistd.h>

#include <string>

#include "base/write_all.hpp"
#include "wire/frames.hpp"

namespace mayfly::supervisor {

/// Frames on their way to the host. They are gathered, since a write is dear under gVisor.
class Link {
 public:
  void send(wire::Type type, std::string_view payload = {}) {
    wire::append_frame(pending_, type, payload);
    if (pending_.size() >= wire::chunk_size) flush();
  }
  /// Ends the supervisor if the host is gone.
  void flush() {
    if (!write_all(STDOUT_FILENO, pending_)) _exit(0);
    pending_.clear();
  }

 private:
  std::string pending_;
};

}  // namespace mayfly::supervisor
