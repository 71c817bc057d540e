#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "container/config.hpp"
#include "container/wall_time.hpp"
#include "http/response.hpp"
#include "mayfly/error.hpp"

/// These functions read the values of a query as Docker does. They fail with "invalid_request".
namespace mayfly::compat::docker {

[[nodiscard]] bool is_true(std::string_view value);

/// Reads a number that is not negative. An empty value, "all" and a negative number give nothing.
[[nodiscard]] Expected<std::optional<std::int64_t>> read_count(const http::Fields& query,
                                                               const std::string& name);
/// Reads seconds since 1970, with or without a fraction. An empty value and 0 give nothing.
[[nodiscard]] Expected<std::optional<container::WallTime>> read_time(const http::Fields& query,
                                                                     const std::string& name);
[[nodiscard]] Expected<container::TerminalSize> read_terminal_size(const http::Fields& query);
/// Refuses the parameter `platform`, unless it names this host's.
[[nodiscard]] Expected<void> check_platform(const http::Fields& query);

/// The parameter `filters`.
class Filters {
 public:
  /// `known` lists the names that the route has, with spaces between them.
  [[nodiscard]] static Expected<Filters> read(const http::Fields& query, std::string_view known);

  [[nodiscard]] bool has(const std::string& name) const { return values_.contains(name); }
  /// Whether the filter is absent, or the test holds for one of its values.
  [[nodiscard]] bool passes(const std::string& name,
                            const std::function<bool(const std::string&)>& test) const;
  [[nodiscard]] bool passes(const std::string& name, std::string_view value) const;
  /// Whether the labels have each NAME or NAME=value of the filter `label`.
  [[nodiscard]] bool passes_labels(const std::map<std::string, std::string>& labels) const;

 private:
  std::map<std::string, std::vector<std::string>> values_;
};

}  // namespace mayfly::compat::docker
