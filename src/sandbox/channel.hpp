#pragma once

#include <deque>
#include <stop_token>
#include <string>

#include "backend/backend.hpp"
#include "base/fd.hpp"
#include "wire/frames.hpp"
#include "wire/tunnels.hpp"

namespace mayfly {

/// Frames to and from one supervisor. No call waits past its deadline or a stop request. Tunnels
/// are served on the way, so they move only while next or flush is being called. A peer that
/// acknowledges more input than was sent, or makes the queue pass its bound, ends the channel.
class Channel {
 public:
  enum class Event {
    frame,
    input,    ///< The other descriptor that was given can be read.
    flushed,  ///< Little is left to write.
    deadline,
    stopped,
    ended,  ///< The stream closed, or held something that is no frame.
  };

  /// Without `connect`, the supervisor may open no tunnel.
  explicit Channel(Lease& lease, wire::Tunnels::Connect connect = {});
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;

  /// These queue; next and flush write.
  void send(wire::Type type, std::string payload = {});
  /// The bytes are not copied, and must last until drop_queued or the last call of next or flush.
  void send_chunks(wire::Type type, std::string_view bytes);
  /// Forgets what a session's step has queued and not sent.
  void drop_queued();
  /// Begins a session's next step. The frames that the last one left unread are skipped.
  void restart();

  [[nodiscard]] Event next(Deadline deadline, const std::stop_token& stop, int input_fd = -1) {
    return pump(deadline, stop, input_fd, Mode::next);
  }
  /// As next, but it also returns once all but the last of what is queued has left.
  [[nodiscard]] Event flush(Deadline deadline, const std::stop_token& stop) {
    return pump(deadline, stop, -1, Mode::flush);
  }
  /// As next, but it does not wait, and serves no tunnel.
  [[nodiscard]] Event look() { return pump(Deadline(), {}, -1, Mode::look); }
  /// What next found; it lasts until next is called again.
  [[nodiscard]] const wire::Frame& frame() const { return frame_; }

 private:
  struct Outgoing {
    wire::Type type;
    std::string owned;
    std::string_view borrowed;
  };

  enum class Mode { next, flush, look };

  void enqueue(Outgoing outgoing);
  Event pump(Deadline deadline, const std::stop_token& stop, int input_fd, Mode mode);
  bool take_frame();
  /// False if the frame acknowledges input that has not left.
  bool count_acknowledgement();
  void fill();
  void write_some();
  /// Returns whether `input_fd` can be read.
  bool wait(Deadline deadline, const std::stop_token& stop, int input_fd);

  Lease& lease_;
  Fd wake_;
  std::deque<Outgoing> queue_;
  std::string unsent_;
  wire::FrameReader reader_{wire::max_guest_frame};
  wire::Frame frame_{wire::Type::hello, {}};
  wire::Tunnels tunnels_;
  wire::Number unacknowledged_input_ = 0;
  int unanswered_restarts_ = 0;
  bool ended_ = false;
  bool broken_ = false;
};

}  // namespace mayfly
