#pragma once

#include <string>

#include "base/fd.hpp"
#include "wire/frames.hpp"
#include "wire/messages.hpp"

namespace mayfly::supervisor {

/// Writes the files that the host sends, one after the other.
class IncomingFile {
 public:
  /// These two follow the frames `file` and `file_data`. They return 0, or an errno.
  [[nodiscard]] int create(wire::Id id, const wire::FileHeader& header);
  [[nodiscard]] int append(std::string_view bytes);
  [[nodiscard]] const std::string& path() const { return header_.path; }

  /// Removes the file that is being written, if it has that id and has not come whole.
  void abandon(wire::Id id);
  /// Removes the temporary file, and puts back the one whose name it took.
  void withdraw_temporary();

 private:
  [[nodiscard]] int open_regular_file();
  [[nodiscard]] int open_staged_file();
  [[nodiscard]] int finish();

  wire::Id id_ = wire::sandbox_id;
  wire::FileHeader header_;
  wire::Number bytes_left_ = 0;
  Fd file_;
  std::string staged_path_;  // where a file is written until it is whole
  std::string temporary_path_;
};

}  // namespace mayfly::supervisor
