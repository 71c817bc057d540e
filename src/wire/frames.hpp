#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

/// The frames that a host and a supervisor exchange; docs/protocol.md gives their order and bounds.
/// Both ends come from one build, so the format has no version.
namespace mayfly::wire {

/// Names the process, file request or tunnel that a frame belongs to.
using Id = std::uint32_t;
/// The id of a frame that concerns the whole sandbox.
constexpr Id sandbox_id = 0;

/// A header is a type byte, the id and the payload's size. Both numbers are 32-bit little-endian.
constexpr std::size_t header_size = 9;
/// The most data that one frame of output, of a tunnel or of a file holds.
constexpr std::size_t chunk_size = std::size_t{64} * 1024;
constexpr std::size_t max_guest_frame = chunk_size;
constexpr std::size_t max_host_frame = std::size_t{4} * 1024 * 1024;

/// How far the host may send a process's stdin ahead of what the process has taken.
constexpr std::size_t stdin_window = 4 * chunk_size;
/// How far the supervisor may send a process's output ahead of what the host has taken.
constexpr std::size_t output_window = 16 * chunk_size;
/// What a frame of output costs in that window beside its bytes. This bounds the number of frames.
constexpr std::size_t output_frame_overhead = 64;

/// The most files that one run or request returns.
constexpr std::size_t max_files = 1000;
constexpr std::size_t max_path = 1024;
/// The most bytes of the path that a described link leads to. This is the kernel's own limit.
constexpr std::size_t max_link_target = 4096;
/// The most entries that one listing has.
constexpr std::size_t max_listed = 10'000;
/// The most bytes that the payloads of one listing have together.
constexpr std::size_t max_listing_size = std::size_t{16} * 1024 * 1024;

/// The most folders that a sandbox's watchers watch together.
constexpr std::size_t max_watched_folders = 8192;
/// The most events that wait for the host in one watcher, and the most bytes of their payloads.
constexpr std::size_t max_queued_events = 10'000;
constexpr std::size_t max_queued_event_bytes = std::size_t{2} * 1024 * 1024;

/// The most tool calls that a supervisor passes on before one of them has been answered.
constexpr std::size_t max_open_tool_calls = 8;
/// The most bytes that the JSON of a tool's call, or of its result, may have.
constexpr std::size_t max_tool_message = std::size_t{1024} * 1024;

/// Where the supervisor's volume is mounted.
constexpr std::string_view volume_path = "/.mayfly";

/// Each comment names the payload: a message of wire/messages.hpp, bytes, or nothing.
enum class Type : std::uint8_t {
  // Both ends send these. Their id is a process's or a file request's.
  file = 1,   // FileHeader
  file_data,  // bytes
  // Both ends send these. Their id is a tunnel's.
  tunnel_open,   // nothing
  tunnel_data,   // bytes
  tunnel_taken,  // Count
  tunnel_end,    // nothing
  tunnel_drop,   // nothing
  // The host sends these about the sandbox.
  confine,   // Confinement
  listen,    // Count
  expire,    // Count
  withdraw,  // nothing
  // The host sends these about a process or a file request.
  begin,         // Begin
  spawn,         // Spawn
  code,          // bytes
  cell,          // Cell
  input,         // bytes
  input_end,     // nothing
  output_taken,  // Count
  signal,        // Count
  access,        // Access
  forget,        // nothing
  // The supervisor sends this about the sandbox.
  hello,  // Hello
  // The supervisor sends these about a process or a file request.
  ready,         // Ready
  started,       // nothing
  out,           // bytes
  err,           // bytes
  report,        // bytes
  input_taken,   // Count
  input_closed,  // nothing
  cpu_limit,     // nothing
  exit,          // Exit
  entry,         // Entry
  omitted,       // Omitted
  removed,       // bytes
  done,          // Count
  fault,         // Fault
  // The host sends this about a process that has a terminal.
  resize,  // TerminalSize
  // The host sends this in place of `spawn`, to have the template start the process.
  fork,  // nothing
  // The supervisor sends this about a process that was offered tools, and the host answers.
  tool_calls,   // bytes
  tool_answer,  // ToolAnswer
  // The supervisor sends this with the id of a program whose Begin has asked for it.
  pid,  // Count
  // The supervisor sends these in the answer to a file request.
  file_event,  // FileEvent
  usage,       // Usage
};
constexpr Type first_type = Type::file;
constexpr Type last_type = Type::usage;

struct Frame {
  Type type;
  Id id;
  std::string_view payload;
};

void append_frame(std::string& out, const Frame& frame);
/// Appends a frame that concerns the whole sandbox.
void append_frame(std::string& out, Type type, std::string_view payload = {});

/// The payload's size, as a frame's header gives it.
[[nodiscard]] std::size_t payload_size(std::string_view header);

/// Cuts a byte stream into frames.
class FrameReader {
 public:
  explicit FrameReader(std::size_t max_payload) : max_payload_(max_payload) {}

  void feed(std::string_view bytes);
  /// Gives the buffer itself, for a reader that appends to it in place of a call of `feed`.
  [[nodiscard]] std::string& buffer_to_fill();
  /// Gives the next whole frame. Its payload is valid until `feed` or `buffer_to_fill` is called.
  [[nodiscard]] std::optional<Frame> next();
  /// Whether a frame had an unknown type or was too large. The reader then gives no more frames.
  [[nodiscard]] bool broken() const { return broken_; }

 private:
  std::size_t max_payload_;
  std::string buffer_;
  std::size_t used_ = 0;
  bool broken_ = false;
};

}  // namespace mayfly::wire
