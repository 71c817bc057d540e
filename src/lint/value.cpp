#include "lint/value.hpp"

#include <fmt/core.h>

#include <utility>

#include "base/text.hpp"
#include "lint/interpolate.hpp"

namespace mayfly::linter {
namespace {

using Kind = yaml::Node::Kind;

bool is_present(const yaml::Node* node) {
  return node != nullptr && node->kind != Kind::null && node->tag != "!reset";
}

bool keys_match(Value::Dialect dialect, std::string_view written, std::string_view wanted) {
  if (written.size() != wanted.size()) return false;
  if (written == wanted) return true;
  return dialect == Value::Dialect::docker && to_lower(written) == to_lower(wanted);
}

}  // namespace

Value::Value(const File& file, const yaml::Node* node, std::string key)
    : file_(&file), node_(is_present(node) ? node : nullptr), key_(std::move(key)) {}

Value Value::operator[](std::string_view key) const {
  const yaml::Node* found = nullptr;
  if (is_map()) {
    // If a key is written in several cases, Docker takes the last one.
    for (const yaml::Entry& entry : node_->entries) {
      if (keys_match(file_->dialect, entry.key->text, key)) found = entry.value.get();
    }
  } else if (node_ != nullptr) {
    report_expected("a map");
  }
  return {*file_, found, std::string(key)};
}

std::vector<Value> Value::items() const {
  std::vector<Value> values;
  if (node_ == nullptr) return values;
  if (node_->kind == Kind::scalar) values.push_back(*this);
  for (const yaml::NodePtr& item : node_->items) values.emplace_back(*file_, item.get(), key_);
  for (const yaml::Entry& entry : node_->entries) {
    values.emplace_back(*file_, entry.value.get(), entry.key->text);
  }
  std::erase_if(values, [](const Value& value) { return !value; });
  return values;
}

std::vector<std::string> Value::names() const {
  std::vector<std::string> found;
  if (is_map()) {
    for (const yaml::Entry& entry : node_->entries) found.push_back(entry.key->text);
  } else {
    for (const Value& item : items()) found.push_back(item.text());
  }
  return found;
}

std::string Value::text() const {
  if (node_ == nullptr) return "";
  if (node_->kind != Kind::scalar) report_expected("text");
  return file_->dialect == Dialect::compose ? interpolate(node_->text) : node_->text;
}

bool Value::is_true() const {
  const std::string word = to_lower(text());
  if (word.empty() || word == unknown_text) return false;
  if (is_one_of(word, "true yes on y")) return true;
  if (!is_one_of(word, "false no off n")) report_expected("true or false");
  return false;
}

void Value::read(Located<bool>& target) const {
  if (node_ != nullptr) target = {is_true(), place()};
}

void Value::read(Located<std::string>& target) const {
  if (node_ != nullptr) target = located_text();
}

template <class Parse>
void Value::read_limit(Located<std::int64_t>& target, const char* expected, Parse parse) const {
  const std::string written = text();
  if (written.empty()) return;
  std::optional<std::int64_t> limit;
  if (contains(written, unknown_text)) {
    limit = unknown_limit;
  } else if (written == "-1") {
    limit = -1;
  } else {
    limit = parse(written);
  }
  if (!limit) {
    report_expected(expected);
    return;
  }
  // Where two keys set the same limit, a zero in one does not undo the other.
  if (*limit == 0 && target.value != 0) return;
  target = {*limit, place()};
}

void Value::read_number(Located<std::int64_t>& target, std::int64_t scale) const {
  read_limit(target, "a number",
             [scale](std::string_view written) { return parse_scaled(written, scale); });
}

void Value::read_size(Located<std::int64_t>& target) const {
  read_limit(target, "a size such as 512m", parse_docker_size);
}

void Value::report_expected(const std::string& expected) const {
  Problem problem{.at = node_->at,
                  .message = fmt::format("{} must be {}", quote(key_), expected),
                  .fix = "Write " + expected + "."};
  file_->model.problems.push_back({std::move(problem), place()});
}

std::optional<std::int64_t> parse_docker_size(std::string_view text) {
  if (const auto size = parse_size(text)) return size->count;
  if (text.ends_with('b') || text.ends_with('B')) text.remove_suffix(1);
  return parse_scaled(trim(text), 1);
}

}  // namespace mayfly::linter
