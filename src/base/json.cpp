#include "base/json.hpp"

#include <fmt/core.h>

#include <vector>

#include "base/fail.hpp"
#include "base/text.hpp"

namespace mayfly {
namespace {

// nlohmann::json escapes only the control characters below U+0020, so this escapes the others. The
// input is that library's output, which is always valid UTF-8.
std::string escape_controls(std::string json) {
  std::string escaped;
  std::size_t copied = 0;
  std::size_t at = 0;
  while (at < json.size()) {
    if (static_cast<unsigned char>(json[at]) < 0x7F) {
      ++at;
      continue;
    }
    const CodePoint next = first_code_point(std::string_view(json).substr(at));
    if (is_control(next.value)) {
      escaped.append(json, copied, at - copied);
      escaped += fmt::format("\\u{:04x}", static_cast<unsigned>(next.value));
      copied = at + next.size;
    }
    at += next.size;
  }
  if (copied == 0) return json;
  escaped.append(json, copied);
  return escaped;
}

constexpr std::size_t max_depth = 32;

// Builds the value from the parser's events, and stops at the first thing that we refuse.
class StrictBuilder : public nlohmann::json_sax<Json> {
 public:
  enum class BigIntegers { round, keep };

  StrictBuilder(Json& root, std::size_t max_values, BigIntegers big_integers)
      : next_(&root), max_values_(max_values), big_integers_(big_integers) {}

  // Returns whether the text was read whole. If not, `problem` says why.
  bool parse(std::string_view text) {
    // nlohmann::json would stop at a NUL byte and ignore the rest.
    if (text.find('\0') != std::string_view::npos) return refuse("it has a NUL byte");
    return Json::sax_parse(text, this);
  }

  bool null() override { return add(nullptr); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(number_integer_t value) override { return add(value); }
  bool number_unsigned(number_unsigned_t value) override { return add(value); }
  bool number_float(number_float_t value, const string_t& text) override {
    const bool is_integer = text.find_first_not_of("-0123456789") == std::string::npos;
    if (!is_integer || big_integers_ == BigIntegers::round) return add(value);
    return add(Json::binary(Json::binary_t::container_type(text.begin(), text.end())));
  }
  bool string(string_t& value) override { return add(std::move(value)); }
  bool binary(binary_t& /*value*/) override { return false; }
  bool start_object(std::size_t /*size*/) override { return open(Json::object()); }
  bool start_array(std::size_t /*size*/) override { return open(Json::array()); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }
  bool key(string_t& name) override {
    if (open_.back()->contains(name)) {
      repeated_key_ = name;
      return refuse(fmt::format("the key {} is repeated", quote(name)));
    }
    next_ = &(*open_.back())[name];
    return true;
  }
  bool parse_error(std::size_t /*offset*/, const std::string& /*token*/,
                   const Json::exception& error) override {
    // The library's text starts with its own id and ends by quoting the input. Both are cut off.
    std::string_view text = error.what();
    text = text.substr(text.find("] ") + 2);
    return refuse(printable(text.substr(0, text.find("; last read")), 300));
  }

  [[nodiscard]] const std::string& problem() const { return problem_; }
  [[nodiscard]] const std::optional<std::string>& repeated_key() const { return repeated_key_; }

 private:
  bool add(Json value) {
    ++values_;
    if (values_ > max_values_) return refuse(fmt::format("it has over {} values", max_values_));
    if (!open_.empty() && open_.back()->is_array()) next_ = &open_.back()->emplace_back();
    *next_ = std::move(value);
    return true;
  }
  bool open(Json container) {
    if (open_.size() == max_depth) {
      return refuse(fmt::format("it is nested more than {} levels deep", max_depth));
    }
    if (!add(std::move(container))) return false;
    open_.push_back(next_);
    return true;
  }
  bool close() {
    open_.pop_back();
    return true;
  }
  bool refuse(std::string problem) {
    problem_ = std::move(problem);
    return false;
  }

  Json* next_;               // The next value is stored here.
  std::vector<Json*> open_;  // These arrays and objects are not closed yet, outermost first.
  std::size_t values_ = 0;
  std::size_t max_values_;
  BigIntegers big_integers_;
  std::string problem_;
  std::optional<std::string> repeated_key_;
};

Failure invalid_json(const std::string& problem) {
  return fail("invalid_json", "invalid JSON: " + problem,
              "Send one well-formed JSON value, in UTF-8.");
}

void append_exact(std::string& text, const Json& value) {
  if (value.is_binary()) {
    text += big_integer_digits(value);
    return;
  }
  if (!value.is_structured()) {
    text += dump(value);
    return;
  }
  text += value.is_array() ? '[' : '{';
  for (auto item = value.begin(); item != value.end(); ++item) {
    if (item != value.begin()) text += ',';
    if (value.is_object()) text += dump(item.key()) + ':';
    append_exact(text, *item);
  }
  text += value.is_array() ? ']' : '}';
}

}  // namespace

Expected<Json> parse_json(std::string_view text, std::size_t max_values,
                          std::optional<std::string>* repeated_key) {
  Json root;
  StrictBuilder builder(root, max_values, StrictBuilder::BigIntegers::round);
  if (builder.parse(text)) return root;
  if (repeated_key != nullptr) *repeated_key = builder.repeated_key();
  return invalid_json(builder.problem());
}

Expected<Json> parse_exact_json(std::string_view text, std::size_t max_values) {
  Json root;
  StrictBuilder builder(root, max_values, StrictBuilder::BigIntegers::keep);
  if (builder.parse(text)) return root;
  return invalid_json(builder.problem());
}

std::string big_integer_digits(const Json& value) {
  const Json::binary_t& digits = value.get_binary();
  return {digits.begin(), digits.end()};
}

std::string dump_exact(const Json& value) {
  std::string text;
  append_exact(text, value);
  return text;
}

std::string dump(const Json& value, int indent) {
  return escape_controls(
      value.dump(indent, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace));
}

std::string dump_ascii(const Json& value) {
  return value.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
}

const Json& member(const Json& object, std::string_view key) {
  static const Json absent;
  const auto found = object.find(key);
  return found == object.end() ? absent : *found;
}

std::string text_of(const Json& value) { return value.is_string() ? value.get<std::string>() : ""; }

std::string to_json(const Error& error) {
  return dump({{"code", error.code},
               {"message", error.message},
               {"fix", error.fix},
               {"retryable", error.retryable}});
}

}  // namespace mayfly
