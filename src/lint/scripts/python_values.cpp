#include "lint/scripts/python_values.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "base/braces.hpp"
#include "base/text.hpp"
#include "lint/numbers.hpp"

namespace mayfly::linter::scripts {
namespace {

using TokenKind = scan::Token::Kind;
using ValueKind = PythonValue::Kind;

// The tokens from `begin` up to `end`.
struct TokenRange {
  std::size_t begin = 0;
  std::size_t end = 0;

  [[nodiscard]] std::size_t size() const { return end - begin; }
};

// Decodes the escape at the start of the text, and returns its size. An escape that gives a
// character by its number or its name is not known.
std::size_t append_escape(std::string_view text, std::string& decoded) {
  if (text.starts_with("\\\r\n")) return 3;
  const char letter = text[1];
  if (letter == 'n') {
    decoded += '\n';
  } else if (letter == 't') {
    decoded += '\t';
  } else if (letter == '\\' || letter == '"' || letter == '\'') {
    decoded += letter;
  } else if (scan::is_digit(letter) || contains("xuUN", text.substr(1, 1))) {
    decoded += unknown_text;
  } else if (letter != '\n') {
    decoded += '\\';
    return 1;
  }
  return 2;
}

std::string decode_string(std::string_view text, const std::string& prefix) {
  const bool is_raw = contains(prefix, "r");
  const bool has_fields = contains(prefix, "f") || contains(prefix, "t");
  std::string decoded;
  while (!text.empty()) {
    std::size_t size = 1;
    if (!is_raw && text[0] == '\\' && text.size() > 1) {
      size = append_escape(text, decoded);
    } else if (has_fields && (text.starts_with("{{") || text.starts_with("}}"))) {
      decoded += text[0];
      size = 2;
    } else if (has_fields && text[0] == '{') {
      decoded += unknown_text;
      size = std::min(find_closing_brace(text) + 1, text.size());
    } else {
      decoded += text[0];
    }
    text.remove_prefix(size);
  }
  return decoded;
}

// Each method reads a whole range, and gives an unknown value unless it understands all of it.
class ValueReader {
 public:
  ValueReader(const PythonSource& source, int depth) : source_(&source), depth_(depth) {}

  [[nodiscard]] PythonValue read_call_arguments(TokenRange range) const {
    PythonValue call = make(ValueKind::call, range);
    for (const TokenRange argument : split_at(",", range)) {
      const std::size_t first = argument.begin;
      if (is_double_star(argument)) {
        call.entries.push_back({unknown(argument), unknown(argument)});
      } else if (argument.size() > 2 && source_->is(first + 1, "=")) {
        PythonValue keyword = scalar(std::string((*source_)[first].text), argument);
        call.entries.push_back({std::move(keyword), read({first + 2, argument.end})});
      } else {
        call.items.push_back(read(argument));
      }
    }
    return call;
  }

 private:
  [[nodiscard]] PythonValue make(ValueKind kind, TokenRange range) const {
    PythonValue value;
    value.kind = kind;
    value.offset = source_->offset_of(range.begin);
    return value;
  }

  [[nodiscard]] PythonValue unknown(TokenRange range) const {
    return make(ValueKind::unknown, range);
  }

  [[nodiscard]] PythonValue scalar(std::string text, TokenRange range) const {
    PythonValue value = make(ValueKind::scalar, range);
    value.text = std::move(text);
    return value;
  }

  [[nodiscard]] bool is_double_star(TokenRange range) const {
    return source_->is(range.begin, "*") && source_->is(range.begin + 1, "*");
  }

  // Looks for a word or a symbol outside brackets, and returns the range's end if there is none.
  [[nodiscard]] std::size_t find(std::string_view text, TokenRange range) const {
    std::size_t at = range.begin;
    while (at < range.end && !source_->is(at, text)) at = source_->skip(at);
    return std::min(at, range.end);
  }

  [[nodiscard]] bool has(std::string_view text, TokenRange range) const {
    return find(text, range) != range.end;
  }

  // Empty parts are left out.
  [[nodiscard]] std::vector<TokenRange> split_at(std::string_view symbol, TokenRange range) const {
    std::vector<TokenRange> parts;
    while (range.begin < range.end) {
      const std::size_t end = find(symbol, range);
      if (end > range.begin) parts.push_back({range.begin, end});
      range.begin = end + 1;
    }
    return parts;
  }

  [[nodiscard]] PythonValue read(TokenRange range) const {
    if (range.size() == 0 || depth_ > max_python_depth) return unknown(range);
    // These bind less tightly than "+", so no operand is sure to be a part of the value.
    for (const std::string_view keyword : {"if", "or", "and", "lambda", "for"}) {
      if (has(keyword, range)) return unknown(range);
    }
    const std::vector<TokenRange> operands = split_at("+", range);
    if (operands.size() == 1) return read_operand(operands.front());
    return read_sum(operands, range);
  }

  // Joins strings or lists, and keeps their literal parts.
  [[nodiscard]] PythonValue read_sum(const std::vector<TokenRange>& operands,
                                     TokenRange range) const {
    PythonValue text = scalar("", range);
    PythonValue list = make(ValueKind::list, range);
    bool has_string = false;
    bool has_list = false;
    for (const TokenRange operand : operands) {
      PythonValue value = read_operand(operand);
      has_string |=
          value.kind == ValueKind::scalar && (*source_)[operand.begin].kind == TokenKind::string;
      text.text += value.text;
      if (value.is_sequence()) {
        has_list = true;
        std::ranges::move(value.items, std::back_inserter(list.items));
      } else {
        list.items.push_back(unknown(operand));
      }
    }
    if (has_list) return list;
    return has_string ? text : unknown(range);
  }

  [[nodiscard]] PythonValue read_operand(TokenRange range) const {
    const std::size_t last = range.end - 1;
    const std::size_t opening = source_->partner_of(last);
    if (opening == range.begin) return read_brackets(range);
    if (opening > range.begin && opening < last && source_->is(opening, "(")) {
      return read_call(range, opening);
    }
    const scan::Token first = (*source_)[range.begin];
    if (first.kind == TokenKind::string) return read_strings(range);
    if (range.size() == 1 && first.text == "None") return make(ValueKind::none, range);
    if (range.size() == 1 && (first.text == "True" || first.text == "False")) {
      return scalar(std::string(first.text), range);
    }
    return read_number(range);
  }

  // The tokenizer splits a number such as "-1.5e9", so this reads the text that the tokens cover.
  [[nodiscard]] PythonValue read_number(TokenRange range) const {
    constexpr std::size_t max_number_size = 40;
    const std::size_t begin = source_->offset_of(range.begin);
    const std::string_view last = (*source_)[range.end - 1].text;
    const std::size_t size = last.data() + last.size() - source_->text().data() - begin;
    if (size > max_number_size) return unknown(range);
    const std::string_view written = source_->text().substr(begin, size);
    const bool is_number = !written.starts_with('_') && !contains(written, unknown_text) &&
                           parse_docker_number(written).has_value();
    return is_number ? scalar(std::string(written), range) : unknown(range);
  }

  // Python joins strings that stand next to each other.
  [[nodiscard]] PythonValue read_strings(TokenRange range) const {
    std::string text;
    for (std::size_t at = range.begin; at < range.end; ++at) {
      const scan::Token token = (*source_)[at];
      if (token.kind != TokenKind::string) return unknown(range);
      text += decode_string(token.text, to_lower(source_->prefix_of(at)));
    }
    return scalar(std::move(text), range);
  }

  [[nodiscard]] PythonValue read_brackets(TokenRange range) const {
    const ValueReader inner(*source_, depth_ + 1);
    const TokenRange content{range.begin + 1, range.end - 1};
    if (has("for", content)) return unknown(range);
    const bool is_round = source_->is(range.begin, "(");
    if (is_round && content.size() > 0 && !has(",", content)) return inner.read(content);

    const bool is_dict = source_->is(range.begin, "{");
    const ValueKind sequence = is_round ? ValueKind::tuple : ValueKind::list;
    PythonValue value = make(is_dict ? ValueKind::dict : sequence, range);
    for (const TokenRange item : split_at(",", content)) {
      const std::size_t colon = find(":", item);
      if (!is_dict) {
        value.items.push_back(inner.read(item));
      } else if (colon == item.end) {
        value.entries.push_back({unknown(item), unknown(item)});
      } else {
        value.entries.push_back(
            {inner.read({item.begin, colon}), inner.read({colon + 1, item.end})});
      }
    }
    return value;
  }

  [[nodiscard]] bool is_dotted_name(TokenRange range) const {
    for (std::size_t at = range.begin; at < range.end; at += 2) {
      const bool is_last = at + 1 == range.end;
      if ((*source_)[at].kind != TokenKind::name) return false;
      if (!is_last && !source_->is(at + 1, ".")) return false;
    }
    return true;
  }

  [[nodiscard]] PythonValue read_call(TokenRange range, std::size_t opening) const {
    if (!is_dotted_name({range.begin, opening})) return unknown(range);
    const std::string_view function = (*source_)[opening - 1].text;
    if (function == "getcwd") return scalar(".", range);
    // For a rule, these functions leave their one argument as it is.
    const bool keeps_argument = is_one_of(function, "str expanduser abspath realpath");
    const bool is_known = is_one_of(function, "dict Mount Ulimit DriverConfig DeviceRequest");
    if (!keeps_argument && !is_known) return unknown(range);

    const ValueReader inner(*source_, depth_ + 1);
    PythonValue call = inner.read_call_arguments({opening + 1, range.end - 1});
    call.offset = source_->offset_of(range.begin);
    call.function = function;
    if (keeps_argument) {
      const bool has_scalar = call.items.size() == 1 && call.items[0].kind == ValueKind::scalar;
      return has_scalar ? call.items[0] : unknown(range);
    }
    if (function == "dict") {
      call.kind = ValueKind::dict;
      if (!call.items.empty()) call.entries.push_back({unknown(range), unknown(range)});
    }
    return call;
  }

  const PythonSource* source_;
  int depth_;
};

}  // namespace

const PythonValue* PythonValue::find(std::string_view key) const {
  const PythonValue* found = nullptr;
  for (const PythonEntry& entry : entries) {
    if (entry.key.text == key) found = &entry.value;
  }
  return found;
}

const PythonValue* PythonValue::argument(std::string_view keyword, std::size_t position) const {
  if (const PythonValue* const value = find(keyword)) return value;
  return position < items.size() ? &items[position] : nullptr;
}

bool PythonValue::has_unknown_key() const {
  return std::ranges::any_of(
      entries, [](const PythonEntry& entry) { return entry.key.text == unknown_text; });
}

PythonValue read_arguments(const PythonSource& source, std::size_t begin, std::size_t end) {
  return ValueReader(source, 0).read_call_arguments({begin, end});
}

}  // namespace mayfly::linter::scripts
