#pragma once

#include <sys/stat.h>

#include <functional>
#include <map>
#include <string>
#include <tuple>

#include "base/fd.hpp"
#include "guest/link.hpp"
#include "wire/messages.hpp"

namespace mayfly::guest {

/// The working directory: files come in before the run, and the changed ones go out after it.
class Workspace {
 public:
  /// These two return 0, or an errno.
  [[nodiscard]] int create(const wire::FileHeader& header);
  [[nodiscard]] int append(std::string_view bytes);
  [[nodiscard]] const std::string& incoming_path() const { return incoming_path_; }

  /// Notes the files that are there now.
  void snapshot(const std::string& code_file);
  /// Sends those that are new or changed since, then `done`. No guest process may be alive.
  void send_changes(Link& link, wire::Number byte_limit);

 private:
  using Stamp = std::tuple<ino_t, off_t, time_t, long>;
  using Visitor = std::function<void(const std::string& path, struct stat& status)>;

  /// Visits regular files and follows no link. Returns how many entries it could not reach.
  wire::Number walk(const Visitor& visit) const;

  Fd incoming_;
  std::string incoming_path_;
  wire::Number incoming_left_ = 0;
  std::string code_file_;
  std::map<std::string, Stamp> before_;
};

}  // namespace mayfly::guest
