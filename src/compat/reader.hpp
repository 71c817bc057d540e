#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/json.hpp"
#include "http/exchange.hpp"

namespace mayfly::compat {

/// Takes the exchange's body, which must be a JSON object. An empty body counts as {}. Fails with
/// "invalid_json" or "invalid_request".
[[nodiscard]] Expected<Json> take_object(http::Exchange& exchange);

/// Reads the fields of another product's request. As in those products, a null is the same as a
/// missing field, and unknown fields are ignored.
///
/// A wrong field reads as empty, and the reader remembers the first one. Check `outcome` after the
/// last field.
class Reader {
 public:
  struct FieldError {
    std::string name;
    std::string problem;
  };

  /// The object must outlive the reader.
  explicit Reader(const Json& object) : object_(object) {}

  [[nodiscard]] bool has(const std::string& name) const { return !member(object_, name).is_null(); }
  [[nodiscard]] std::string text(const std::string& name);
  [[nodiscard]] std::string required_text(const std::string& name);
  /// The number may be written as a string.
  [[nodiscard]] std::optional<double> number(const std::string& name);
  [[nodiscard]] std::optional<bool> flag(const std::string& name);
  [[nodiscard]] std::vector<std::string> texts(const std::string& name);
  [[nodiscard]] http::Fields text_map(const std::string& name);
  /// Decodes text that came from the named field.
  [[nodiscard]] std::string decode_base64(const std::string& name, const std::string& base64);

  /// Marks a field as wrong. The problem follows the name in a message, as in "must be a string".
  void reject(const std::string& name, const std::string& problem);
  [[nodiscard]] const std::optional<FieldError>& first_error() const { return first_error_; }
  /// Fails with "invalid_request" if any field was wrong.
  [[nodiscard]] Expected<void> outcome() const;

 private:
  const Json& object_;
  std::optional<FieldError> first_error_;
};

}  // namespace mayfly::compat
