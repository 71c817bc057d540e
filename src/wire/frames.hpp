#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

/// What host and supervisor say to each other. Both ends come from one build, so nothing here is
/// versioned. A frame is a type byte, a 32-bit little-endian size and that many bytes.
namespace mayfly::wire {

constexpr std::size_t header_size = 5;
/// The most data that one frame of a stream or file holds.
constexpr std::size_t chunk_size = std::size_t{64} * 1024;
constexpr std::size_t max_guest_frame = chunk_size;
constexpr std::size_t max_host_frame = std::size_t{4} * 1024 * 1024;
/// How far the host may send stdin ahead of what the guest has taken.
constexpr std::size_t stdin_window = 4 * chunk_size;
constexpr std::size_t max_files = 1000;
constexpr std::size_t max_path = 1024;

/// The most entries that one listing of a session's files has.
constexpr std::size_t max_listed = 10'000;

/// Where the supervisor's volume is mounted.
constexpr std::string_view volume_path = "/.mayfly";

enum class Type : std::uint8_t {
  // Both ways.
  file = 1,   // FileHeader; its bytes follow as file_data
  file_data,  // bytes
  restart,    // a session's next step begins; echoed, so that what is left of the last is skipped
  // Both ways, and for Tunnels alone.
  tunnel_open,   // the rest are about the tunnel whose number is their first field
  tunnel_data,   // bytes
  tunnel_taken,  // a number of bytes
  tunnel_end,    // the sender has no more to send
  tunnel_drop,   // the sender can take no more
  // From the host.
  confine,    // Confinement
  spawn,      // Spawn
  discard,    // end the waiting interpreter, and report nothing of it
  begin,      // Begin
  input,      // bytes for stdin
  input_end,  // nothing
  kill,       // end the program now, or interrupt the cell
  listen,     // Count: the port whose connections become tunnels
  keep,       // Keep
  code,       // bytes of the next cell
  cell,       // Cell
  access,     // Access; answered by its entries or its file, then `done`
  // From the supervisor.
  hello,        // Hello
  ready,        // Ready: the interpreter waits for its code, or the kernel for a cell
  report,       // bytes of the records that supervisor/python/_mayfly/report.py writes
  entry,        // Entry
  out,          // bytes
  err,          // bytes
  input_taken,  // Count
  exit,         // Exit
  omitted,      // Omitted
  removed,      // the path of a file that is gone
  done,         // Count of the files left unlisted; the last frame of a run
  fault,        // Fault
  started,      // nothing; sent before any of the guest's code can run
};

struct Frame {
  Type type;
  std::string_view payload;
};

void append_frame(std::string& out, Type type, std::string_view payload = {});

/// The size that a frame's header gives.
[[nodiscard]] std::size_t payload_size(std::string_view header);

/// Cuts a byte stream into frames.
class FrameReader {
 public:
  explicit FrameReader(std::size_t max_payload) : max_payload_(max_payload) {}

  void feed(std::string_view bytes);
  /// The next whole frame; its payload lasts until the next feed.
  [[nodiscard]] std::optional<Frame> next();
  /// Whether a frame had an unknown type or was too large. Nothing follows that.
  [[nodiscard]] bool broken() const { return broken_; }

 private:
  std::size_t max_payload_;
  std::string buffer_;
  std::size_t used_ = 0;
  bool broken_ = false;
};

}  // namespace mayfly::wire
