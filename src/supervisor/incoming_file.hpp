#pragma once

#include <string>

#include "base/fd.hpp"
#include "wire/messages.hpp"

namespace mayfly::supervisor {

/// Writes the files that the host sends, one after the other.
class IncomingFile {
 public:
  /// These two return 0, or an errno. Where there may be a file to lose, `carefully` leaves it as
  /// it is until the new one is whole.
  [[nodiscard]] int create(const wire::FileHeader& header, bool carefully);
  [[nodiscard]] int append(std::string_view bytes);
  [[nodiscard]] const std::string& path() const { return header_.path; }

  /// Removes the temporary file, and puts back the one whose name it had.
  void withdraw_temporary();
  /// Likewise, and removes a file that did not come whole.
  void abandon();

 private:
  wire::FileHeader header_;
  Fd file_;
  std::string partial_;
  std::string temporary_;
};

}  // namespace mayfly::supervisor
