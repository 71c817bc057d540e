#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "mayfly/result.hpp"
#include "policy/spec.hpp"
#include "wire/messages.hpp"

namespace mayfly {

/// Puts the records that supervisor/python/_mayfly/report.py sends into a result. Any guest code
/// can send them too. So they are checked, and what is malformed or past the limits is left out.
class Reports {
 public:
  explicit Reports(Result& result) : result_(result) {}

  /// Takes the next bytes of the stream, which may end inside a record.
  void take(std::string_view bytes);

 private:
  /// Reads one record from the front of `rest`. Returns false if more bytes are needed.
  [[nodiscard]] bool read_next(std::string_view& rest);
  void read_record(std::string_view record);
  void add_bundle(wire::Texts texts, std::int64_t size);
  void warn_of_omission();

  Result& result_;
  std::string pending_;
  std::int64_t bytes_to_skip_ = 0;  // what is left of a record that is too large
  std::int64_t room_ = max_bundles_size.count;
  bool has_warned_ = false;
};

}  // namespace mayfly
