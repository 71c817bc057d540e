#pragma once

#include <cstddef>
#include <stdexcept>

#include "base/units.hpp"

namespace mayfly::linter {

/// Ends the reading of a project that is past one of its limits. from_compose catches it.
struct ProjectTooLarge : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Bounds the work for one project. Aliases, variables, includes and `extends` all multiply what is
/// written, so a few small files can stand for any amount of it.
class Budget {
 public:
  void spend_on_text(std::size_t bytes) {
    spent_ += bytes;
    if (spent_ > max_bytes) throw ProjectTooLarge("the project expands to more than 64MiB");
  }
  void spend_on_values(std::size_t count) { spend_on_text(count * bytes_per_value); }
  void spend_on_lookups(std::size_t count) { spend_on_text(count * bytes_per_lookup); }

  /// A file counts each time that it is used.
  void spend_on_file() {
    ++files_;
    if (files_ > max_files) throw ProjectTooLarge("the project uses files more than 5,000 times");
  }

 private:
  static constexpr std::size_t max_bytes = 64 * mib;
  static constexpr std::size_t bytes_per_value = 128;
  static constexpr std::size_t bytes_per_lookup = 16;
  static constexpr int max_files = 5000;

  std::size_t spent_ = 0;
  int files_ = 0;
};

/// A chain of includes, of `extends`, or of services that share something has at most this many
/// links.
constexpr std::size_t max_chain_length = 32;

}  // namespace mayfly::linter
