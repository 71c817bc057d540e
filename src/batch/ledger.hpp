#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/json.hpp"

namespace mayfly::batch {

/// Remembers which ids an input has used and which have a result from an earlier run, in about 40
/// bytes for each id. One thread may use it at a time.
class Ledger {
 public:
  struct Result {
    std::string status;
    std::uint32_t request_hash = 0;
  };

  void add_result(const Json& id, const Result& result);
  [[nodiscard]] std::optional<Result> find_result(const Json& id) const;

  /// Notes that a line has this id. Returns how many lines have had it, this one included.
  std::size_t count_use(const Json& id);
  /// Counts the results whose id no line has had.
  [[nodiscard]] std::size_t unused_results() const;

 private:
  struct Record {
    std::uint32_t request_hash = 0;
    std::uint32_t uses : 24 = 0;
    std::uint32_t status : 8 = 0;  // This is an index into statuses_, or 0 if there is no result.
  };

  std::unordered_map<std::uint64_t, Record> records_;
  std::vector<std::string> statuses_{""};
};

}  // namespace mayfly::batch
