#pragma once

#include <set>
#include <string>
#include <string_view>

#include "lint/model.hpp"

/// Recognises secrets, by their names or by their form.
namespace mayfly::linter {

/// Whether the text contains a known kind of token, a private key, or a URL with a password.
[[nodiscard]] bool has_secret_shape(std::string_view text);

/// Whether an environment variable's value is a secret that is written out in the file.
[[nodiscard]] bool is_secret(const Variable& variable);

/// Whether a part of a file could show a secret if it were printed. This check needs no parsed
/// file, so it also covers files in which no rule could look for secrets.
[[nodiscard]] bool may_show_secret(std::string_view line);

/// The secrets of one project. Another setting can repeat one where no name gives it away.
class KnownSecrets {
 public:
  void add(const std::string& value);
  [[nodiscard]] bool appear_in_line(std::string_view line) const;
  /// Secrets that are ordinary words do not count, because a message has them only by chance.
  [[nodiscard]] bool appear_in_message(std::string_view message) const;

 private:
  // With more secrets than this, none is looked for: every line and quoted value is taken for one.
  static constexpr std::size_t max_values = 1000;

  std::set<std::string> values_;
};

}  // namespace mayfly::linter
