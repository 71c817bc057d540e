#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/json.hpp"
#include "server/exchange.hpp"

namespace mayfly::server {

/// Takes the exchange's body, which must be a JSON object. An empty one counts as {}.
[[nodiscard]] Expected<Json> take_object(Exchange& exchange);

/// Reads the fields of another product's request, and keeps the first complaint. A null is the
/// same as a field that is left out, and unknown fields are let be, as those products do.
class Reader {
 public:
  /// The object must outlive it.
  explicit Reader(const Json& object) : object_(object) {}

  [[nodiscard]] bool has(const std::string& name) const { return !member(object_, name).is_null(); }
  [[nodiscard]] std::string text(const std::string& name);
  [[nodiscard]] std::string required_text(const std::string& name);
  /// It may be written as a string.
  [[nodiscard]] std::optional<double> number(const std::string& name);
  [[nodiscard]] bool flag(const std::string& name, bool usual = false);
  [[nodiscard]] std::vector<std::string> texts(const std::string& name);
  [[nodiscard]] Fields text_map(const std::string& name);
  [[nodiscard]] std::string decoded(const std::string& name, const std::string& base64);

  /// `what` follows the name, as in "must be a string".
  void complain(const std::string& name, const std::string& what);
  struct Complaint {
    std::string name;
    std::string what;
  };
  [[nodiscard]] const std::optional<Complaint>& complaint() const { return complaint_; }
  /// Fails with "invalid_request".
  [[nodiscard]] Expected<void> outcome() const;

 private:
  const Json& object_;
  std::optional<Complaint> complaint_;
};

}  // namespace mayfly::server
