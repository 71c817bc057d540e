#pragma once

#include <unistd.h>

#include <string>

#include "base/write_all.hpp"
#include "wire/frames.hpp"

namespace mayfly::supervisor {

/// Writes frames to the host. It gathers them first, because a write is expensive under gVisor.
class Link {
 public:
  void send(const wire::Frame& frame) {
    wire::append_frame(pending_, frame);
    if (pending_.size() >= wire::chunk_size) flush();
  }
  /// Writes what has been gathered. The supervisor exits if the host is gone.
  void flush() {
    if (!write_all(STDOUT_FILENO, pending_)) _exit(0);
    pending_.clear();
  }

 private:
  std::string pending_;
};

/// Sends the frames of one process or one file request.
struct Replies {
  Link& link;
  wire::Id id;

  void send(wire::Type type, std::string_view payload = {}) const {
    link.send({type, id, payload});
  }
};

}  // namespace mayfly::supervisor
