#include "compat/docker/body/table.hpp"

#include <fmt/core.h>

#include <utility>

#include "base/text.hpp"

namespace mayfly::compat::docker::body {
namespace {

constexpr std::size_t max_members = 256;
// Unicode folds only these two letters into ASCII, and every field's name is in ASCII.
constexpr std::string_view long_s = "\u017F";
constexpr std::string_view kelvin_sign = "\u212A";

std::string fold_case(std::string_view key) {
  std::string folded;
  while (!key.empty()) {
    if (key.starts_with(long_s)) {
      folded += 's';
      key.remove_prefix(long_s.size());
    } else if (key.starts_with(kelvin_sign)) {
      folded += 'k';
      key.remove_prefix(kelvin_sign.size());
    } else {
      folded += key.front();
      key.remove_prefix(1);
    }
  }
  return to_lower(folded);
}

}  // namespace

void lower(const Field& field, const Lowered& lowered) {
  field.warn(fmt::format("has no effect: {}", lowered.reason));
}

void refuse(const Field& field, const Refused& refused) {
  field.refuse(fmt::format("is refused: {}", refused.reason), refused.fix);
}

Members::Members(const Field& object) : prefix_(object.name().empty() ? "" : object.name() + ".") {
  for (const auto& [key, value] : object.entries(max_members)) {
    const Field member = value.named(prefix_ + printable(key, 100));
    const auto [first, is_new] = by_folded_key_.emplace(fold_case(key), member);
    if (!is_new) {
      first->second.refuse(fmt::format("is given twice, also as {}", quote(key)),
                           "Give each field once.");
    }
  }
}

std::optional<Field> Members::take(std::string_view name) {
  const auto node = by_folded_key_.extract(fold_case(name));
  if (node.empty()) return std::nullopt;
  return node.mapped().named(prefix_ + std::string(name));
}

void Members::adopt(std::string_view name, const Field& field) {
  if (field.is_null()) return;
  const auto [own, is_new] = by_folded_key_.emplace(fold_case(name), field);
  if (is_new) return;
  if (own->second.is_null() || (own->second.is_zero() && !field.is_zero())) {
    own->second = field;
  } else if (!field.is_zero()) {
    field.refuse(fmt::format("is given twice, also as {}{}", prefix_, name),
                 "Give each field once.");
  }
}

void Members::refuse_unknown() const {
  for (const auto& [folded_key, member] : by_folded_key_) {
    if (member.is_zero()) continue;
    member.refuse("is refused: mayfly does not know this field",
                  "Leave it out, or check its spelling.");
  }
}

}  // namespace mayfly::compat::docker::body
