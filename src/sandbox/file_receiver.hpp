#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>

#include "sandbox/files.hpp"
#include "wire/frames.hpp"

namespace mayfly {

/// Takes files from a supervisor that the guest may have taken over. It checks every path, and
/// holds no more than the limits allow.
class FileReceiver {
 public:
  explicit FileReceiver(Bytes limit) : bytes_left_(limit.count) {}

  /// Returns false for a frame that an honest supervisor would not send.
  [[nodiscard]] bool receive(const wire::Frame& frame);
  [[nodiscard]] bool is_done() const { return is_done_; }
  /// Moves out what has arrived whole.
  [[nodiscard]] CollectedFiles take() { return std::move(collected_); }

 private:
  [[nodiscard]] bool start_file(std::string_view payload);
  [[nodiscard]] bool append(std::string_view bytes);
  [[nodiscard]] bool add_omitted(std::string_view payload);
  [[nodiscard]] bool add_removed(std::string_view path);
  [[nodiscard]] bool finish(std::string_view payload);

  std::int64_t bytes_left_;
  CollectedFiles collected_;
  std::set<std::string> paths_;
  std::optional<CollectedFile> incoming_;
  std::size_t incoming_size_ = 0;
  bool is_done_ = false;
};

}  // namespace mayfly
