#pragma once

#include <memory>
#include <string>
#include <utility>

#include "base/fd.hpp"
#include "mayfly/error.hpp"

namespace mayfly::http {

/// A listening Unix socket, whose file has the mode 0660. The destructor removes the file.
class UnixListener {
 public:
  /// Replaces a socket on which nobody listens any more. Fails with "listen_failed".
  [[nodiscard]] static Expected<std::unique_ptr<UnixListener>> listen(const std::string& path);

  UnixListener(std::string path, Fd socket) : path_(std::move(path)), socket_(std::move(socket)) {}
  ~UnixListener();
  UnixListener(const UnixListener&) = delete;
  UnixListener& operator=(const UnixListener&) = delete;

  [[nodiscard]] Fd take_socket() { return std::move(socket_); }

 private:
  const std::string path_;
  Fd socket_;
};

}  // namespace mayfly::http
