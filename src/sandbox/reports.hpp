#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "mayfly/result.hpp"
#include "policy/spec.hpp"

namespace mayfly {

/// Puts what supervisor/python/_mayfly/report.py sends into a result. Any guest code can send it
/// too, so it is checked, and what is malformed or past the limits is left out.
class Reports {
 public:
  explicit Reports(Result& result) : result_(result) {}

  void take(std::string_view bytes);

 private:
  void read_record(std::string_view record);
  void leave_out();

  Result& result_;
  std::string pending_;
  std::int64_t to_skip_ = 0;
  std::int64_t room_ = max_bundles_size.count;
  bool warned_ = false;
};

}  // namespace mayfly
