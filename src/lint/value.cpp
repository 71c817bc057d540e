#include "lint/value.hpp"

#include <fmt/core.h>

#include <optional>
#include <utility>

#include "base/text.hpp"
#include "lint/numbers.hpp"

namespace mayfly::linter {
namespace {

const Tree* unless_null(const Tree* tree) {
  return tree != nullptr && tree->kind != Tree::Kind::null ? tree : nullptr;
}

bool keys_match(Value::Keys keys, std::string_view written, std::string_view wanted) {
  if (written.size() != wanted.size()) return false;
  if (written == wanted) return true;
  return keys == Value::Keys::any_case && to_lower(written) == to_lower(wanted);
}

}  // namespace

Value::Value(const Tree& tree, Model& model, Keys keys)
    : tree_(unless_null(&tree)), model_(&model), keys_(keys), key_(tree.key) {}

Value Value::child(const Tree* tree) const {
  Value value = *this;
  value.tree_ = unless_null(tree);
  if (tree != nullptr && is_map()) value.key_ = tree->key;
  return value;
}

Value Value::operator[](std::string_view key) const {
  const Tree* found = nullptr;
  if (is_map()) {
    // If a key is written in several cases, Docker takes the last one.
    for (const Tree& entry : tree_->children) {
      if (keys_match(keys_, entry.key, key)) found = &entry;
    }
  } else if (tree_ != nullptr) {
    report_expected("a map");
  }
  return child(found);
}

std::vector<Value> Value::items() const {
  if (tree_ == nullptr) return {};
  if (tree_->is_scalar()) return {*this};
  std::vector<Value> values;
  values.reserve(tree_->children.size());
  for (const Tree& item : tree_->children) {
    if (const Value value = child(&item)) values.push_back(value);
  }
  return values;
}

std::vector<Text> Value::keys() const {
  std::vector<Text> found;
  if (!is_map()) return found;
  for (const Tree& entry : tree_->children) {
    found.push_back({entry.key, Place{entry.file->name, entry.key_at, entry.substitution}});
  }
  return found;
}

std::string Value::text() const {
  if (tree_ == nullptr) return "";
  if (!tree_->is_scalar()) report_expected("text");
  return tree_->text;
}

Text Value::located_text() const {
  if (tree_ == nullptr) return {};
  return {text(), place()};
}

bool Value::is_true() const {
  const std::string word = to_lower(text());
  if (word.empty() || word == unknown_text) return false;
  if (is_one_of(word, "true yes on y")) return true;
  if (!is_one_of(word, "false no off n")) report_expected("true or false");
  return false;
}

void Value::read(Located<bool>& target) const {
  if (tree_ != nullptr) target = {is_true(), place()};
}

void Value::read(Text& target) const {
  if (tree_ != nullptr) target = located_text();
}

template <class Parse>
void Value::read_limit(Located<std::int64_t>& target, const char* expected, Parse parse) const {
  const std::string written = text();
  if (written.empty()) return;
  const std::optional<std::int64_t> limit = parse(written);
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
             [scale](std::string_view written) { return parse_docker_number(written, scale); });
}

void Value::read_size(Located<std::int64_t>& target) const {
  read_limit(target, "a size such as 512m", parse_docker_size);
}

Located<std::int64_t> Value::number() const {
  Located<std::int64_t> found;
  read_number(found);
  return found;
}

Located<std::int64_t> Value::size() const {
  Located<std::int64_t> found;
  read_size(found);
  return found;
}

void Value::report_expected(const std::string& expected) const {
  const std::string name = key_.empty() ? "the file" : quote(key_);
  Problem problem{.at = tree_->at,
                  .message = fmt::format("{} must be {}", name, expected),
                  .fix = "Write " + expected + "."};
  model_->problems.push_back({std::move(problem), place()});
}

}  // namespace mayfly::linter
