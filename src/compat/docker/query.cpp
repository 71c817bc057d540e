#include "compat/docker/query.hpp"

#include <fmt/core.h>
#include <sys/utsname.h>

#include <algorithm>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "compat/docker/views.hpp"

namespace mayfly::compat::docker {
namespace {

constexpr std::size_t max_filter_values = 1000;

Failure bad_parameter(const std::string& name, std::string_view value, const std::string& wanted) {
  return fail("invalid_request", fmt::format("the parameter {} is {}", name, quote(value)),
              "Give " + wanted + ".");
}

}  // namespace

bool is_true(std::string_view value) {
  const std::string word = to_lower(trim(value));
  return !word.empty() && !is_one_of(word, "0 no false none");
}

Expected<std::optional<std::int64_t>> read_count(const http::Fields& query,
                                                 const std::string& name) {
  const std::string value = http::field(query, name);
  const bool is_negative = value.starts_with('-') && parse_whole(value.substr(1));
  if (value.empty() || value == "all" || is_negative) return std::nullopt;
  const auto count = parse_whole(value);
  if (!count) return bad_parameter(name, value, "a whole number");
  return count;
}

Expected<std::optional<container::WallTime>> read_time(const http::Fields& query,
                                                       const std::string& name) {
  const std::string value = http::field(query, name);
  if (value.empty()) return std::nullopt;
  const auto nanoseconds = parse_scaled(value, std::nano::den);
  if (!nanoseconds) return bad_parameter(name, value, "the seconds since 1970");
  if (*nanoseconds == 0) return std::nullopt;
  return container::WallTime(std::chrono::nanoseconds(*nanoseconds));
}

Expected<container::TerminalSize> read_terminal_size(const http::Fields& query) {
  container::TerminalSize size;
  for (const auto& [name, target] : {std::pair{"h", &size.rows}, {"w", &size.columns}}) {
    const std::string value = http::field(query, name);
    const auto number = parse_whole(value);
    if (!number || *number > UINT16_MAX) return bad_parameter(name, value, "0 to 65535");
    *target = static_cast<std::uint16_t>(*number);
  }
  return size;
}

Expected<void> check_platform(const http::Fields& query) {
  const std::string platform = to_lower(http::field(query, "platform"));
  utsname system{};
  uname(&system);
  const auto is_this_hosts = [&](std::string_view part) {
    // The architecture has two names, and "v8" is the usual variant of arm64.
    return part == architecture() || part == system.machine || is_one_of(part, "linux v8");
  };
  if (platform.empty() || std::ranges::all_of(split(platform, '/'), is_this_hosts)) return {};
  return bad_parameter("platform", platform, "linux/" + architecture() + ", or no platform");
}

Expected<Filters> Filters::read(const http::Fields& query, std::string_view known) {
  Filters filters;
  const std::string text = http::field(query, "filters");
  if (text.empty()) return filters;
  const auto parsed = parse_json(text, max_filter_values);
  if (!parsed) return failure(parsed);
  if (!parsed->is_object()) return bad_parameter("filters", text, "a JSON object");
  for (const auto& filter : parsed->items()) {
    if (!is_one_of(filter.key(), known)) {
      return fail("invalid_request", "invalid filter " + quote(filter.key()),
                  fmt::format("Use one of: {}.", known));
    }
    // The values are a list, or the keys of an object.
    for (const auto& value : filter.value().items()) {
      const bool is_key = filter.value().is_object();
      filters.values_[filter.key()].push_back(is_key ? value.key() : text_of(value.value()));
    }
  }
  return filters;
}

bool Filters::passes(const std::string& name,
                     const std::function<bool(const std::string&)>& test) const {
  return !has(name) || std::ranges::any_of(values_.at(name), test);
}

bool Filters::passes(const std::string& name, std::string_view value) const {
  return passes(name, [value](const std::string& wanted) { return wanted == value; });
}

bool Filters::passes_labels(const std::map<std::string, std::string>& labels) const {
  if (!has("label")) return true;
  return std::ranges::all_of(values_.at("label"), [&](const std::string& wanted) {
    const std::size_t equals = wanted.find('=');
    const auto label = labels.find(wanted.substr(0, equals));
    if (label == labels.end()) return false;
    return equals == std::string::npos || label->second == wanted.substr(equals + 1);
  });
}

}  // namespace mayfly::compat::docker
