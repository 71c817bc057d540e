#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "backend/backend.hpp"
#include "base/fd.hpp"
#include "base/time.hpp"
#include "wire/frames.hpp"
#include "wire/messages.hpp"
#include "wire/tunnels.hpp"

namespace mayfly {

/// What can end a wait before its condition holds.
struct WaitLimits {
  Deadline deadline = Deadline::max();
  std::stop_token stop{};
  int fd = -1;  ///< The wait also ends when this descriptor can be read.
};

enum class WaitEnd {
  satisfied,
  fd_readable,
  deadline,
  stopped,
  lost,  ///< The stream has closed, or the supervisor broke the protocol.
};

/// Carries frames to and from one supervisor, for any number of processes and file requests.
///
/// The channel has no thread. Of the threads that are in `wait`, one reads the stream and hands
/// each frame to the receiver of its id, and the others sleep. So frames and tunnels move only
/// while some thread waits. A run that is alone in its sandbox never has to switch threads.
///
/// The caller must hold `lock()` for every call below it. That lock also guards the receivers'
/// state.
class Channel {
 public:
  using Lock = std::unique_lock<std::mutex>;
  /// Takes a frame, without blocking. It returns false for one that an honest supervisor would not
  /// send, and the channel is then lost.
  using Receiver = std::function<bool(const wire::Frame&)>;

  /// Without `connect`, the supervisor may open no tunnel.
  explicit Channel(Lease& lease, wire::Tunnels::Connect connect = {});
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;

  /// False if the channel got no descriptor of its own. A wait could then not be cut short.
  [[nodiscard]] bool is_usable() const { return static_cast<bool>(poll_wakeup_); }
  [[nodiscard]] Lock lock() { return Lock(mutex_); }

  /// Gives a new id, whose frames go to the receiver until it is closed.
  [[nodiscard]] wire::Id open(Receiver receiver);
  /// Closes an id whose last frame has arrived.
  void close(wire::Id id);
  /// Closes an id early, and has the supervisor end whatever it stands for.
  void cancel(wire::Id id);

  /// These two only queue, so that several frames can leave in one write.
  void send(wire::Type type, wire::Id id, std::string payload = {});
  /// The bytes are not copied. They must stay valid while has_queued holds for the id.
  void send_chunks(wire::Type type, wire::Id id, std::string_view bytes);
  [[nodiscard]] bool has_queued(wire::Id id);
  /// Writes as much as the stream takes at once. The rest leaves during a later wait.
  void flush();

  /// Waits until the condition holds. A deadline in the past allows one look at the stream.
  [[nodiscard]] WaitEnd wait(Lock& lock, const std::function<bool()>& condition,
                             const WaitLimits& limits);
  /// Makes the waiting threads test their conditions again.
  void wake_waiters();
  /// Dispatches the frames that have arrived. It does not wait, and serves no tunnel.
  void look();

  /// The supervisor's first frame, once it has arrived.
  [[nodiscard]] const std::optional<wire::Hello>& hello() const { return hello_; }
  [[nodiscard]] bool is_lost() const { return lost_; }
  /// Stops all traffic, and ends every wait with `lost`.
  void abandon();

 private:
  struct Outgoing {
    wire::Type type;
    wire::Id id;
    std::string owned{};
    std::string_view borrowed{};
  };
  /// A descriptor that a waiting thread wants to read.
  struct WantedFd {
    int fd = -1;
    bool is_readable = false;
  };

  void enqueue(Outgoing outgoing);
  void fill_write_buffer();
  void write_available();
  /// Returns whether there was anything to read.
  bool read_available();
  [[nodiscard]] bool dispatch(const wire::Frame& frame);
  void serve_stream(Lock& lock, const std::function<bool()>& condition, const WaitLimits& limits);
  void poll_unlocked(Lock& lock, Deadline deadline, const std::stop_token& stop);
  void notify_sleepers();

  Lease& lease_;
  Fd poll_wakeup_;  // an eventfd that ends the reader's poll
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::uint64_t change_count_ = 0;
  bool is_polling_ = false;  // a thread is in poll_unlocked

  std::map<wire::Id, Receiver> receivers_;
  wire::Id last_id_ = wire::sandbox_id;
  std::map<std::uint64_t, WantedFd> wanted_fds_;
  std::uint64_t wait_count_ = 0;

  std::deque<Outgoing> queue_;
  std::string write_buffer_;
  wire::FrameReader frames_{wire::max_guest_frame};
  wire::Tunnels tunnels_;
  std::optional<wire::Hello> hello_;
  bool lost_ = false;
};

}  // namespace mayfly
