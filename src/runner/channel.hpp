#pragma once

#include <deque>
#include <stop_token>
#include <string>

#include "backend/backend.hpp"
#include "base/fd.hpp"
#include "wire/frames.hpp"

namespace mayfly {

/// Frames to and from one supervisor. No call waits past its deadline or a stop request.
class Channel {
 public:
  enum class Event {
    frame,
    input,  ///< The other descriptor that was given can be read.
    deadline,
    stopped,
    ended,  ///< The stream closed, or held something that is no frame.
  };

  explicit Channel(Lease& lease);

  /// These queue; next and flush write.
  void send(wire::Type type, std::string payload = {});
  /// The bytes are not copied, and must outlive the last call of next or flush.
  void send_chunks(wire::Type type, std::string_view bytes);

  /// Writes until little is left to write. False if the deadline or a stop request came first.
  [[nodiscard]] bool flush(Deadline deadline, const std::stop_token& stop);
  [[nodiscard]] Event next(Deadline deadline, const std::stop_token& stop, int input_fd = -1);
  /// What next found; it lasts until next is called again.
  [[nodiscard]] const wire::Frame& frame() const { return frame_; }

 private:
  struct Outgoing {
    wire::Type type;
    std::string owned;
    std::string_view borrowed;
  };

  void fill();
  void write_some();
  /// Returns whether `input_fd` can be read.
  bool wait(short events, Deadline deadline, const std::stop_token& stop, int input_fd);

  Lease& lease_;
  Fd wake_;
  std::deque<Outgoing> queue_;
  std::string unsent_;
  wire::FrameReader reader_{wire::max_guest_frame};
  wire::Frame frame_{};
  bool ended_ = false;
};

}  // namespace mayfly
