#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/json.hpp"
#include "base/units.hpp"

namespace mayfly::compat::docker::body {

constexpr Bytes max_body_size{mib};
/// The limit on all the texts that are read from one body.
constexpr Bytes max_kept_size{256 * kib};
/// Linux gives a program no longer argument or variable.
constexpr std::size_t max_text_size = 128 * kib - 1;

/// What the reading of one body has found so far.
struct Findings {
  std::optional<Error> error{};  ///< The first "forbidden" error, or else the first of any kind.
  std::vector<std::string> warnings{};
  std::int64_t kept_bytes = 0;
};

/// One value of a body, with the name that messages use for it.
///
/// A value of the wrong type is recorded in the findings, and reads as zero. So does null, which is
/// no error. The JSON and the findings must outlive the field.
class Field {
 public:
  Field(const Json& value, std::string name, Findings& findings)
      : value_(&value), name_(std::move(name)), findings_(&findings) {}

  [[nodiscard]] const std::string& name() const { return name_; }
  /// Returns the same value under another name.
  [[nodiscard]] Field named(std::string name) const;

  [[nodiscard]] bool is_null() const { return value_->is_null(); }
  /// Tells whether the value is null, false, 0, "", [] or {}.
  [[nodiscard]] bool is_zero() const;

  [[nodiscard]] bool flag() const;
  [[nodiscard]] std::int64_t number(std::int64_t least = INT64_MIN,
                                    std::int64_t most = INT64_MAX) const;
  [[nodiscard]] std::string text(std::size_t max_size = max_text_size) const;
  /// Reads a list of texts. One text counts as a list of one.
  [[nodiscard]] std::vector<std::string> texts(std::size_t max_count) const;
  [[nodiscard]] std::vector<Field> items(std::size_t max_count) const;
  /// Reads an object's members. Each field has the object's name.
  [[nodiscard]] std::vector<std::pair<std::string, Field>> entries(std::size_t max_count) const;

  /// Checks a text that is part of this field, and counts it as kept.
  [[nodiscard]] std::string keep(const std::string& text, std::size_t max_size) const;
  /// Checks and cleans a path in the sandbox that is part of this field.
  [[nodiscard]] std::string sandbox_path(const std::string& path) const;

  // In these three, the first text follows the field's name in the message.
  void warn(std::string_view remark) const;
  /// Records the error "invalid_request".
  void reject(std::string_view problem, std::string_view fix) const;
  /// Records the error "forbidden".
  void refuse(std::string_view problem, std::string_view fix) const;

 private:
  [[nodiscard]] bool has_type(bool matches, std::string_view type) const;
  [[nodiscard]] bool has_at_most(std::size_t max_count) const;
  [[nodiscard]] std::string sentence(std::string_view predicate) const;

  const Json* value_;
  std::string name_;
  Findings* findings_;
};

}  // namespace mayfly::compat::docker::body
