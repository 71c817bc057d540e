#include "sandbox/reports.hpp"

#include <fmt/core.h>

#include <set>

#include "base/text.hpp"
#include "request/result_json.hpp"
#include "wire/messages.hpp"

namespace mayfly {
namespace {

constexpr std::size_t max_bundles = 100;
// An exception is taken even once the bundles have used all of their room.
constexpr std::int64_t max_exception = 256 * kib;

bool is_form(const std::string& type, const std::string& content) {
  static const std::set<std::string> texts{"text/plain", "text/html", "text/markdown", "text/latex",
                                           "image/svg+xml"};
  return is_binary_form(type) || (texts.contains(type) && is_utf8(content));
}

}  // namespace

void Reports::take(std::string_view bytes) {
  pending_ += bytes;
  std::string_view rest = pending_;
  while (true) {
    const std::int64_t skipped = std::min(to_skip_, std::ssize(rest));
    rest.remove_prefix(static_cast<std::size_t>(skipped));
    to_skip_ -= skipped;
    if (rest.size() < sizeof(wire::Number)) break;
    std::string_view record = rest;
    wire::Number size = 0;
    if (!wire::take(record, size) || size > std::max(room_, max_exception)) {
      to_skip_ = size < 0 ? INT64_MAX : size;
      rest = record;
      leave_out();
      continue;
    }
    if (size > std::ssize(record)) break;
    read_record(record.substr(0, static_cast<std::size_t>(size)));
    rest = record.substr(static_cast<std::size_t>(size));
  }
  pending_.erase(0, pending_.size() - rest.size());
}

void Reports::read_record(std::string_view record) {
  const std::int64_t size = std::ssize(record);
  std::string_view counted = record;
  wire::Number count = 0;
  wire::Texts texts;
  if (!wire::take(counted, count) || count < 3 || count > 32 || !wire::take(record, texts)) return;
  if (texts[0] == "exception" && count == 4 && size <= max_exception) {
    result_.exception = {texts[1], texts[2], texts[3]};
    return;
  }
  if (size > room_ || result_.results.size() >= max_bundles) return leave_out();
  Bundle bundle{{}, texts[0] == "value"};
  for (std::size_t at = 1; at + 1 < texts.size(); at += 2) {
    if (is_form(texts[at], texts[at + 1])) bundle.forms[texts[at]] = std::move(texts[at + 1]);
  }
  if (bundle.forms.empty()) return;
  room_ -= size;
  result_.results.push_back(std::move(bundle));
}

void Reports::leave_out() {
  if (std::exchange(warned_, true)) return;
  result_.warnings.push_back(
      fmt::format("some results are left out: a run has at most {}, of {} in all", max_bundles,
                  format_size(max_bundles_size)));
}

}  // namespace mayfly
