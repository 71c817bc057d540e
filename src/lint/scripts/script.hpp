#pragma once

#include <cstddef>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "lint/model.hpp"

/// The readers for shell scripts and Python programs. They never run what they read.
namespace mayfly::linter::scripts {

constexpr std::size_t max_containers = 1000;
constexpr std::size_t max_values = 100'000;

/// Thrown when the rest of a script cannot be read. from_shell and from_python catch it.
struct Unreadable : std::runtime_error {
  /// The reason is a clause such as "a quote is not closed".
  Unreadable(const std::string& reason, std::size_t where)
      : std::runtime_error(reason), offset(where) {}
  std::size_t offset;  ///< In bytes from the start of the file.
};

/// One file that is being read, and what has been found in it. The text must outlive it.
class Script {
 public:
  Script(std::string_view text, std::string file);

  [[nodiscard]] std::string_view text() const { return text_; }
  [[nodiscard]] bool has_containers() const { return !model_.containers.empty(); }

  /// Returns the place of a value that starts at this byte, and counts the value.
  [[nodiscard]] Place place_at(std::size_t offset);
  /// Counts one more value. It throws Unreadable if there are more than `max_values`.
  void count_value();

  /// It throws Unreadable if there are more than `max_containers`.
  void add(Container container);
  void add_unchecked(Unchecked unchecked, const Place& place);
  /// Notes that the reading stopped early. It never throws Unreadable.
  void add_failure(const Unreadable& failure);

  /// Returns what was found, with the containers in the order of the file.
  [[nodiscard]] Model take_model();

 private:
  [[nodiscard]] Position position_at(std::size_t offset) const;

  std::string_view text_;
  std::string file_;
  /// The positions of evenly spaced bytes, so that a long line is not counted for each value.
  std::vector<Position> checkpoints_;
  std::size_t values_ = 0;
  std::size_t last_offset_ = 0;
  Model model_;
};

/// Whether the text contains any of the parts, which are separated by spaces.
[[nodiscard]] bool contains_any(std::string_view text, std::string_view parts);

}  // namespace mayfly::linter::scripts
