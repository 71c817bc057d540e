#pragma once

#include <cstdint>
#include <string>

#include "base/crypto.hpp"
#include "mayfly/request.hpp"
#include "sandbox/channel.hpp"

namespace mayfly {

/// Feeds a request's stdin no faster than the guest reads, so that it costs the sandbox no memory.
class Input {
 public:
  explicit Input(const Request& request)
      : data_(request.stdin_data), fd_(request.stdin_fd.value_or(-1)) {}

  /// Sends what it may, after the supervisor has passed on `taken` more bytes.
  void feed(Channel& channel, std::int64_t taken = 0);
  /// The descriptor to wait for, or -1.
  [[nodiscard]] int wanted_fd() const { return data_.empty() && room_ > 0 ? fd_ : -1; }
  void read_fd(Channel& channel);

  /// What was read from the descriptor.
  [[nodiscard]] std::int64_t piped_size() const { return piped_size_; }
  [[nodiscard]] std::string piped_sha256() { return piped_hash_.finish(); }

 private:
  std::string_view data_;
  int fd_;
  std::size_t room_ = wire::stdin_window;
  bool ended_ = false;
  std::int64_t piped_size_ = 0;
  Sha256 piped_hash_;
};

}  // namespace mayfly
