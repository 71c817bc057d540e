#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>

#include "base/units.hpp"
#include "mayfly/result.hpp"
#include "wire/frames.hpp"

namespace mayfly {

/// How long a supervisor has to hand over that many bytes of files.
[[nodiscard]] inline std::chrono::seconds time_to_collect(Bytes size) {
  return std::chrono::seconds(5 + size.count / (4 * mib));
}

/// Takes a run's files from a supervisor that the guest may have taken over: it checks every path,
/// and holds no more than the limits allow.
class ReturnedFiles {
 public:
  ReturnedFiles(Bytes limit, Result& result) : bytes_left_(limit.count), result_(result) {}

  /// False for a frame that an honest supervisor would not send.
  [[nodiscard]] bool take(const wire::Frame& frame);
  [[nodiscard]] bool done() const { return done_; }

 private:
  [[nodiscard]] bool open(std::string_view payload);
  [[nodiscard]] bool append(std::string_view bytes);

  std::int64_t bytes_left_;
  Result& result_;
  std::set<std::string> paths_;
  std::optional<File> incoming_;
  std::size_t incoming_size_ = 0;
  bool done_ = false;
};

}  // namespace mayfly
