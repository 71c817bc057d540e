#pragma once

#include <sys/stat.h>

#include <string>

#include "supervisor/link.hpp"
#include "wire/messages.hpp"

namespace mayfly::supervisor {

/// Sends a file's header and bytes. Returns false if the file was shorter than the header says.
[[nodiscard]] bool send_file(const Replies& replies, int fd, const wire::FileHeader& header);

/// Sends many files to the host within the limits on their number and size, and names the rest.
class FileSender {
 public:
  /// Looking for a file's metadata costs a system call.
  enum class Metadata { skip, send };

  FileSender(Replies replies, wire::Number byte_limit, Metadata metadata = Metadata::send)
      : replies_(replies), bytes_left_(byte_limit), metadata_(metadata) {}

  /// Sends the file, folder or link at `path` under the given name.
  void send(const std::string& path, const std::string& name, const struct stat& status);
  /// Sends the last frame. `unreached` is the number of entries that the caller could not offer.
  void finish(wire::Number unreached);

 private:
  /// Gives the reason for leaving the entry out, or null if it was sent.
  const char* try_send(const std::string& path, const std::string& name, const struct stat& status);

  Replies replies_;
  wire::Number bytes_left_;
  Metadata metadata_;
  std::size_t sent_ = 0;
  std::size_t omitted_ = 0;
  wire::Number unlisted_ = 0;
};

}  // namespace mayfly::supervisor
