#include <set>
#include <utility>
#include <vector>

#include "scan/tokens.hpp"

namespace mayfly::scan {
namespace {

using Kind = Token::Kind;

// Throughout, `nesting` is the number of template substitutions around the current place.
class JavaScriptLexer {
 public:
  explicit JavaScriptLexer(std::string_view source) : rest_(source) {}

  Tokens run() {
    if (rest_.starts_with("#!")) skip_line();
    read_code(/*nesting=*/0);
    return std::move(tokens_);
  }

 private:
  // Consumes up to `count` bytes, and returns them.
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

  // Returns the size in bytes of the white space character that comes next, or 0 if there is none.
  [[nodiscard]] std::size_t space_size() const {
    const auto next = static_cast<unsigned char>(rest_[0]);
    if (next < 0x80) return next <= ' ' ? 1 : 0;
    if (rest_.starts_with("\u00A0")) return 2;
    // The first entry is the start of U+2000 to U+203F, which hold most of Unicode's spaces.
    for (const char* space : {"\xE2\x80", "\uFEFF", "\u3000", "\u1680", "\u205F"}) {
      if (rest_.starts_with(space)) return 3;
    }
    return 0;
  }

  void skip_block_comment() {
    constexpr std::string_view opener = "/*";
    constexpr std::string_view closer = "*/";
    take(opener.size());
    take(rest_.find(closer));
    take(closer.size());
  }

  // Reads to the end of the source or, inside a template, to the end of one substitution.
  void read_code(int nesting) {
    if (nesting > max_string_nesting) throw TooComplex(rest_.data());
    int open_braces = 0;
    while (!rest_.empty()) {
      const char next = rest_[0];
      const bool ends_substitution = nesting > 0 && open_braces == 0 && next == '}';
      if (ends_substitution) return;
      const std::size_t space = space_size();
      if (space > 0) {
        take(space);
      } else if (rest_.starts_with("//") || rest_.starts_with("<!--")) {
        skip_line();
      } else if (rest_.starts_with("/*")) {
        skip_block_comment();
      } else if (next == '"' || next == '\'' || next == '`') {
        read_string(nesting);
      } else if (next == '/' && expects_value()) {
        read_regex();
      } else if (is_word_byte(next) || next == '#') {
        read_word();
      } else {
        if (next == '{') ++open_braces;
        if (next == '}') --open_braces;
        read_symbol();
      }
    }
  }

  // Remembers which parentheses hold the condition of an `if`, a `while` or a `for`.
  void track_parentheses() {
    if (rest_[0] == '(') {
      const std::size_t previous = tokens_.size() - 1;
      open_parentheses_.push_back(tokens_.is_any(previous, "if", "while", "for"));
    } else if (rest_[0] == ')' && !open_parentheses_.empty()) {
      closed_a_condition_ = open_parentheses_.back();
      open_parentheses_.pop_back();
    }
  }

  // Only these operators of several characters matter to the scan. Others are split up.
  [[nodiscard]] std::size_t symbol_size() const {
    if (rest_.starts_with("...")) return 3;
    if (rest_.starts_with("++") || rest_.starts_with("--")) return 2;
    return 1;
  }

  void read_symbol() {
    track_parentheses();
    tokens_.add(Kind::symbol, take(symbol_size()));
  }

  // A slash starts a regular expression where a value is expected, and divides after a value.
  [[nodiscard]] bool expects_value() const {
    static const std::set<std::string_view> keywords_before_value{
        "return", "typeof", "instanceof", "in", "of",   "new",   "delete",
        "void",   "throw",  "case",       "do", "else", "yield", "await"};
    if (tokens_.size() == 0) return true;
    const std::size_t previous = tokens_.size() - 1;
    if (tokens_.is(previous, Kind::name)) {
      const bool is_property = tokens_.is(previous - 1, ".");
      return !is_property && keywords_before_value.contains(tokens_[previous].text);
    }
    if (!tokens_.is(previous, Kind::symbol)) return false;
    if (tokens_.is(previous, ")")) return closed_a_condition_;
    return !tokens_.is_any(previous, "]", "}", "++", "--");
  }

  // A backslash in a name starts a Unicode escape.
  static bool is_word_byte(char byte) { return is_name_byte(byte) || byte == '$' || byte == '\\'; }

  // Consumes one byte of a word, or a whole escape in braces, whose braces are part of the word.
  void take_word_piece() {
    constexpr std::size_t max_escape_size = 16;
    if (!rest_.starts_with("\\u{")) {
      take(1);
      return;
    }
    const std::size_t closing = rest_.substr(0, max_escape_size).find('}');
    take(closing == std::string_view::npos ? max_escape_size : closing + 1);
  }

  void read_word() {
    const char* const start = rest_.data();
    take_word_piece();
    while (!rest_.empty() && is_word_byte(rest_[0]) && space_size() == 0) take_word_piece();
    const bool is_number = is_digit(*start);
    tokens_.add(is_number ? Kind::other : Kind::name, {start, rest_.data()});
    // The dot of "1." belongs to the number. As a token, it would make the next name a member.
    if (is_number && rest_.starts_with('.')) take(1);
  }

  void read_regex() {
    const std::string_view opening_slash = take(1);
    bool in_character_class = false;
    while (!at_line_end()) {
      const char next = rest_[0];
      if (next == '/' && !in_character_class) break;
      if (next == '[') in_character_class = true;
      if (next == ']') in_character_class = false;
      take(next == '\\' ? 2 : 1);
    }
    take(1);
    tokens_.add(Kind::other, opening_slash);
  }

  // Reads a string or a template. A string ends with its line, even if it is not closed.
  void read_string(int nesting) {
    const char quote = rest_[0];
    const bool is_template = quote == '`';
    take(1);
    const char* const start = rest_.data();
    bool has_substitution = false;
    while (!rest_.empty() && rest_[0] != quote) {
      if (!is_template && rest_[0] == '\n') break;
      if (is_template && rest_.starts_with("${")) {
        has_substitution = true;
        tokens_.add(Kind::symbol, take(2));
        read_code(nesting + 1);
        take(1);  // This is the closing brace.
      } else if (rest_[0] == '\\') {
        take(rest_.starts_with("\\\r\n") ? 3 : 2);
      } else {
        take(1);
      }
    }
    // A template with a substitution has no fixed text, so it does not count as a string.
    tokens_.add(has_substitution ? Kind::other : Kind::string, {start, rest_.data()});
    take(1);
  }

  std::string_view rest_;
  Tokens tokens_;
  std::vector<bool> open_parentheses_;  // An entry is true if its parenthesis opens a condition.
  bool closed_a_condition_ = false;     // The last ")" ended a condition.
};

}  // namespace

Tokens javascript_tokens(std::string_view source) { return JavaScriptLexer(source).run(); }

}  // namespace mayfly::scan
