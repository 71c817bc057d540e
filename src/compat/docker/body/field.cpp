#include "compat/docker/body/field.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "container/clean_path.hpp"
#include "request/names.hpp"
#include "wire/frames.hpp"

namespace mayfly::compat::docker::body {

Field Field::named(std::string name) const { return {*value_, std::move(name), *findings_}; }

bool Field::is_zero() const {
  if (value_->is_boolean()) return !value_->get<bool>();
  if (value_->is_number()) return *value_ == 0;
  if (value_->is_string()) return value_->get_ref<const std::string&>().empty();
  return value_->empty();
}

bool Field::flag() const {
  return has_type(value_->is_boolean(), "true or false") && value_->get<bool>();
}

std::int64_t Field::number(std::int64_t least, std::int64_t most) const {
  if (!has_type(value_->is_number_integer(), "a whole number")) return 0;
  const bool overflows = value_->is_number_unsigned() && value_->get<std::uint64_t>() > INT64_MAX;
  const auto number = overflows ? INT64_MAX : value_->get<std::int64_t>();
  if (overflows || number > most) {
    reject(fmt::format("is above {}", most), "Give a smaller number.");
    return 0;
  }
  if (number < least) {
    reject(fmt::format("is below {}", least), "Give a larger number, or leave the field out.");
    return 0;
  }
  return number;
}

std::string Field::text(std::size_t max_size) const {
  if (!has_type(value_->is_string(), "a string")) return "";
  return keep(value_->get_ref<const std::string&>(), max_size);
}

std::vector<std::string> Field::texts(std::size_t max_count) const {
  if (value_->is_string()) return {text()};
  std::vector<std::string> texts;
  for (const Field& item : items(max_count)) texts.push_back(item.text());
  return texts;
}

std::vector<Field> Field::items(std::size_t max_count) const {
  if (!has_type(value_->is_array(), "a list") || !has_at_most(max_count)) return {};
  std::vector<Field> items;
  for (const Json& item : *value_) {
    items.emplace_back(item, fmt::format("{}[{}]", name_, items.size()), *findings_);
  }
  return items;
}

std::vector<std::pair<std::string, Field>> Field::entries(std::size_t max_count) const {
  if (!has_type(value_->is_object(), "an object") || !has_at_most(max_count)) return {};
  std::vector<std::pair<std::string, Field>> entries;
  for (const auto& [key, value] : value_->get_ref<const Json::object_t&>()) {
    entries.emplace_back(key, Field(value, name_, *findings_));
  }
  return entries;
}

std::string Field::keep(const std::string& text, std::size_t max_size) const {
  if (text.size() > max_size) {
    reject(fmt::format("has a text of {} bytes, and the limit is {}", text.size(), max_size),
           "Shorten it. Long code or data can go in a file, or on stdin.");
    return "";
  }
  if (text.find('\0') != std::string::npos) {
    reject("has a NUL character", "Remove it. Binary data can go in a file, or on stdin.");
    return "";
  }
  findings_->kept_bytes += std::ssize(text);
  if (findings_->kept_bytes > max_kept_size.count) {
    reject(fmt::format("takes the request's texts past {} in all", format_size(max_kept_size)),
           "Send less. Long code or data can go in a file, or on stdin.");
    return "";
  }
  return text;
}

std::string Field::sandbox_path(const std::string& path) const {
  if (!path.starts_with('/')) {
    reject(fmt::format("has the path {}, which is not absolute", quote(path)),
           "Start the path with a slash.");
    return "";
  }
  std::string cleaned = container::clean_path(path);
  if (cleaned.size() > wire::max_path || !is_sandbox_path(cleaned)) {
    reject(fmt::format("has the path {}, which is too long", quote(path)),
           fmt::format("Keep a path within {} bytes, and each name within 255.", wire::max_path));
    return "";
  }
  return cleaned;
}

void Field::warn(std::string_view remark) const {
  std::string warning = sentence(remark) + ".";
  if (std::ranges::count(findings_->warnings, warning) > 0) return;
  findings_->warnings.push_back(std::move(warning));
}

void Field::reject(std::string_view problem, std::string_view fix) const {
  if (findings_->error) return;
  findings_->error =
      Error{.code = "invalid_request", .message = sentence(problem), .fix = std::string(fix)};
}

void Field::refuse(std::string_view problem, std::string_view fix) const {
  if (findings_->error && findings_->error->code == "forbidden") return;
  findings_->error =
      Error{.code = "forbidden", .message = sentence(problem), .fix = std::string(fix)};
}

bool Field::has_type(bool matches, std::string_view type) const {
  if (!matches && !is_null()) {
    reject(fmt::format("must be {}", type), "Give it the type that the Docker Engine API states.");
  }
  return matches;
}

bool Field::has_at_most(std::size_t max_count) const {
  if (value_->size() <= max_count) return true;
  reject(fmt::format("has {} entries, and the limit is {}", value_->size(), max_count),
         "Send fewer.");
  return false;
}

std::string Field::sentence(std::string_view predicate) const {
  return fmt::format("{} {}", name_.empty() ? "the body" : name_, predicate);
}

}  // namespace mayfly::compat::docker::body
