#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "scan/tokens.hpp"

namespace mayfly::scan {
namespace {

using Kind = Token::Kind;

class Lexer {
 public:
  explicit Lexer(std::string_view source) : rest_(source) {}

  Tokens run() {
    if (rest_.starts_with("#!")) skip_line();
    code(0);
    return std::move(tokens_);
  }

 private:
  std::string_view take(std::size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  // U+2028 and U+2029 end a line too.
  [[nodiscard]] bool at_line_end() const {
    return rest_.empty() || rest_[0] == '\n' || rest_[0] == '\r' || rest_.starts_with("\u2028") ||
           rest_.starts_with("\u2029");
  }
  void skip_line() {
    while (!at_line_end()) take(1);
  }

  // How many bytes of white space come next.
  [[nodiscard]] std::size_t blank() const {
    if (rest_.starts_with("\u00A0")) return 2;
    for (const char* wide : {"\xE2\x80", "\uFEFF", "\u3000", "\u1680", "\u205F"}) {
      if (rest_.starts_with(wide)) return 3;
    }
    return static_cast<unsigned char>(rest_[0]) <= ' ' ? 1 : 0;
  }

  // To the end of the source, or of one substitution in a template.
  void code(int nesting) {
    if (nesting > max_string_nesting) throw TooComplex(rest_.data());
    for (int braces = 0; !rest_.empty();) {
      const char next = rest_[0];
      if (nesting > 0 && braces == 0 && next == '}') return;
      if (const std::size_t count = blank(); count > 0) {
        take(count);
      } else if (rest_.starts_with("//") || rest_.starts_with("<!--")) {
        skip_line();
      } else if (rest_.starts_with("/*")) {
        take(std::min(rest_.find("*/", 2), rest_.size()) + 2);
      } else if (next == '"' || next == '\'' || next == '`') {
        string(nesting);
      } else if (next == '/' && expects_value()) {
        regex();
      } else if (is_name_byte(next) || next == '$' || next == '\\' || next == '#') {
        word();
      } else {
        braces += next == '{' ? 1 : next == '}' ? -1 : 0;
        symbol();
      }
    }
  }

  void symbol() {
    const std::size_t last = tokens_.size() - 1;
    if (rest_[0] == '(')
      conditions_.push_back(tokens_.is(last, "if") || tokens_.is(last, "while") ||
                            tokens_.is(last, "for"));
    if (rest_[0] == ')' && !conditions_.empty()) {
      closed_condition_ = conditions_.back();
      conditions_.pop_back();
    }
    tokens_.add(Kind::symbol, take(rest_.starts_with("...")                             ? 3
                                   : rest_.starts_with("++") || rest_.starts_with("--") ? 2
                                                                                        : 1));
  }

  // Where a value is due, a slash starts a regular expression; after one, it divides.
  [[nodiscard]] bool expects_value() const {
    static const std::set<std::string_view> keywords{
        "return", "typeof", "instanceof", "in", "of",   "new",   "delete",
        "void",   "throw",  "case",       "do", "else", "yield", "await"};
    const Token last = tokens_[tokens_.size() - 1];
    if (last.kind == Kind::name)
      return keywords.contains(last.text) && !tokens_.is(tokens_.size() - 2, ".");
    if (last.kind != Kind::symbol) return last.kind == Kind::line_end;
    return last.text == ")"
               ? closed_condition_
               : last.text != "]" && last.text != "}" && last.text != "++" && last.text != "--";
  }

  void word() {
    const std::string_view start = rest_;
    do {
      // The braces of an escape are part of the name.
      take(rest_.starts_with("\\u{") ? std::min<std::size_t>(rest_.substr(0, 16).find('}'), 15) + 1
                                     : 1);
    } while (!rest_.empty() && blank() == 0 &&
             (is_name_byte(rest_[0]) || rest_[0] == '$' || rest_[0] == '\\'));
    const bool number = start[0] >= '0' && start[0] <= '9';
    tokens_.add(number ? Kind::other : Kind::name, start.substr(0, start.size() - rest_.size()));
    if (number && rest_.starts_with('.')) take(1);
  }

  void regex() {
    const std::string_view start = take(1);
    for (bool in_class = false; !at_line_end() && (in_class || rest_[0] != '/');) {
      in_class = rest_[0] == '[' || (in_class && rest_[0] != ']');
      take(rest_[0] == '\\' ? 2 : 1);
    }
    take(1);
    tokens_.add(Kind::other, start);
  }

  void string(int nesting) {
    const char quote = take(1)[0];
    const std::string_view start = rest_;
    bool literal = true;
    while (!rest_.empty() && rest_[0] != quote && (quote == '`' || rest_[0] != '\n')) {
      if (quote == '`' && rest_.starts_with("${")) {
        literal = false;
        tokens_.add(Kind::symbol, take(2));
        code(nesting + 1);
      }
      take(rest_.starts_with("\\\r\n") ? 3 : rest_.starts_with('\\') ? 2 : 1);
    }
    tokens_.add(literal ? Kind::string : Kind::other, start.substr(0, start.size() - rest_.size()));
    take(1);
  }

  std::string_view rest_;
  Tokens tokens_;
  std::vector<bool> conditions_;
  bool closed_condition_ = false;
};

}  // namespace

Tokens javascript_tokens(std::string_view source) { return Lexer(source).run(); }

}  // namespace mayfly::scan
