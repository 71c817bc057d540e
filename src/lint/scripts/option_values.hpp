#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "lint/container_settings.hpp"

/// Pure parsers for the values of the options of `docker run`.
namespace mayfly::linter::scripts {

/// A mount as `--mount` and docker-py's Mount describe it. Any text can hold `unknown_text`.
struct LongMount {
  std::string type = "volume";
  std::string source;
  std::string target;
  bool read_only = false;
  std::string tmpfs_size;
  DriverOptions driver;
  bool has_unknown_field = false;  ///< Whether even the name of one of its fields is not known.
};

/// Parses a value such as "type=bind,source=/etc,target=/host,readonly".
[[nodiscard]] LongMount parse_long_mount(std::string_view text);

/// Whether Docker's client reads the value of a switch as true.
[[nodiscard]] bool is_true(std::string_view text);

/// Splits the text at the first separator. Without one, the second part is empty.
[[nodiscard]] std::pair<std::string_view, std::string_view> cut_at(std::string_view text,
                                                                   char separator);

}  // namespace mayfly::linter::scripts
