#include "runner/reports.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "request/other_forms.hpp"
#include "request/result_json.hpp"

namespace mayfly {
namespace {

constexpr std::size_t max_bundles = 100;
// An exception is taken even once the bundles have used all of their room.
constexpr std::int64_t max_exception_size = 256 * kib;
// A record is its kind, and then an exception's three parts or pairs of a MIME type and a content.
constexpr wire::Number min_texts = 3;
constexpr wire::Number max_texts = 32;
constexpr std::size_t exception_texts = 4;

bool is_known_form(const std::string& type, const std::string& content) {
  static const std::set<std::string> text_types{"text/plain", "text/html",     "text/markdown",
                                                "text/latex", "image/svg+xml", other_forms_type};
  return is_binary_form(type) || (text_types.contains(type) && is_utf8(content));
}

// This looks at the count first, so that a forged one cannot make the host allocate for it.
std::optional<wire::Texts> texts_in(std::string_view record) {
  std::string_view peeked = record;
  wire::Number count = 0;
  if (!wire::take(peeked, count) || count < min_texts || count > max_texts) return std::nullopt;
  wire::Texts texts;
  if (!wire::take(record, texts)) return std::nullopt;
  return texts;
}

}  // namespace

void Reports::take(std::string_view bytes) {
  pending_ += bytes;
  std::string_view rest = pending_;
  while (read_next(rest)) {
  }
  pending_.erase(0, pending_.size() - rest.size());
}

bool Reports::read_next(std::string_view& rest) {
  const std::int64_t skipped = std::min(bytes_to_skip_, std::ssize(rest));
  rest.remove_prefix(static_cast<std::size_t>(skipped));
  bytes_to_skip_ -= skipped;
  if (rest.size() < sizeof(wire::Number)) return false;

  std::string_view after_size = rest;
  wire::Number size = 0;
  const bool has_valid_size = wire::take(after_size, size);
  if (!has_valid_size || size > std::max(room_, max_exception_size)) {
    bytes_to_skip_ = has_valid_size ? size : INT64_MAX;
    rest = after_size;
    warn_of_omission();
    return true;
  }
  if (size > std::ssize(after_size)) return false;
  read_record(after_size.substr(0, static_cast<std::size_t>(size)));
  rest = after_size.substr(static_cast<std::size_t>(size));
  return true;
}

void Reports::read_record(std::string_view record) {
  std::optional<wire::Texts> texts = texts_in(record);
  if (!texts) return;
  const std::int64_t size = std::ssize(record);
  const bool is_exception = texts->front() == "exception" && texts->size() == exception_texts;
  if (is_exception && size <= max_exception_size) {
    result_.exception = {(*texts)[1], (*texts)[2], (*texts)[3]};
  } else {
    add_bundle(std::move(*texts), size);
  }
}

void Reports::add_bundle(wire::Texts texts, std::int64_t size) {
  if (size > room_ || result_.results.size() >= max_bundles) {
    warn_of_omission();
    return;
  }
  Bundle bundle{.forms = {}, .is_value = texts.front() == "value"};
  for (std::size_t index = 1; index + 1 < texts.size(); index += 2) {
    const std::string& type = texts[index];
    std::string& content = texts[index + 1];
    if (is_known_form(type, content)) bundle.forms[type] = std::move(content);
  }
  if (bundle.forms.empty()) return;
  room_ -= size;
  result_.results.push_back(std::move(bundle));
}

void Reports::warn_of_omission() {
  if (has_warned_) return;
  has_warned_ = true;
  result_.warnings.push_back(
      fmt::format("some results are left out: a run has at most {}, of {} in all", max_bundles,
                  format_size(max_bundles_size)));
}

}  // namespace mayfly
