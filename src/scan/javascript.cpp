#include <utility>

#include "base/text.hpp"
#include "scan/hits.hpp"
#include "scan/tokens.hpp"

namespace mayfly::scan {
namespace {

using Kind = Token::Kind;
namespace rule = scan_rule;

// Maps the index of each "(" to that of its ")". Every other entry is 0.
std::vector<std::size_t> match_parentheses(const Tokens& tokens) {
  std::vector<std::size_t> closing(tokens.size());
  std::vector<std::size_t> open;
  for (std::size_t at = 0; at < tokens.size(); ++at) {
    if (tokens.is(at, "(")) {
      open.push_back(at);
    } else if (tokens.is(at, ")") && !open.empty()) {
      closing[open.back()] = at;
      open.pop_back();
    }
  }
  return closing;
}

class Scanner {
 public:
  explicit Scanner(std::string_view source)
      : tokens_(javascript_tokens(source)), closing_parenthesis_(match_parentheses(tokens_)) {}

  std::vector<Hit> run() {
    for (std::size_t at = 0; at < tokens_.size(); ++at) {
      if (tokens_.is(at, Kind::name)) check_name(at);
      if (tokens_.is(at, Kind::string)) check_string(at);
    }
    return std::move(hits_);
  }

 private:
  [[nodiscard]] bool is_global_object(std::size_t at) const {
    return tokens_.is_any(at, "globalThis", "global", "window");
  }

  [[nodiscard]] bool is_object_key(std::size_t at) const {
    return tokens_.is(at + 1, ":") && tokens_.is_any(at - 1, "{", ",");
  }

  // Whether the name is that of a function or a method being defined, as in `eval(x) {`.
  [[nodiscard]] bool is_function_definition(std::size_t at) const {
    if (!tokens_.is(at + 1, "(")) return false;
    const std::size_t closing = closing_parenthesis_[at + 1];
    if (!tokens_.is(closing + 1, "{")) return false;
    // A block on a later line may instead follow a call whose semicolon was left out. It counts as
    // a body only where a definition is expected.
    const std::string_view gap(tokens_[closing].text.data(), tokens_[closing + 1].text.data());
    return !contains(gap, "\n") || tokens_.is_any(at - 1, "{", "}", "function");
  }

  [[nodiscard]] bool is_assigned(std::size_t at) const {
    return tokens_.is(at + 1, "=") && !tokens_.is(at + 2, "=");
  }

  [[nodiscard]] bool is_member(std::size_t at) const { return tokens_.is(at - 1, "."); }

  // Returns the index of `a` in `a.member` or `a?.member`.
  [[nodiscard]] std::size_t owner_of(std::size_t member) const {
    return tokens_.is(member - 2, "?") ? member - 3 : member - 2;
  }

  [[nodiscard]] bool is_global_name(std::size_t at) const {
    return !is_member(at) || is_global_object(owner_of(at));
  }

  [[nodiscard]] bool evaluates_code(std::size_t at) const {
    if (tokens_.is(at, "eval")) return is_global_name(at);
    if (!tokens_.is(at, "Function")) return false;
    const bool is_invoked = tokens_.is(at + 1, "(") || tokens_.is(at - 1, "new");
    return is_invoked && is_global_name(at);
  }

  [[nodiscard]] bool loads_modules(std::size_t at) const {
    if (tokens_.is(at, "require")) {
      return is_global_name(at) || tokens_.is_any(owner_of(at), "module", "mainModule", "main");
    }
    if (tokens_.is(at, "import")) return !is_member(at);
    // In a session's context, `import` is rewritten to the second of these.
    return tokens_.is_any(at, "getBuiltinModule", "_mayflyImport");
  }

  void check_name(std::size_t at) {
    const std::string_view name = tokens_[at].text;
    if (contains(name, "\\")) {
      hits_.push_back({&rule::unscannable, name.data(), "a name with an escape"});
      return;
    }
    if (is_object_key(at) || is_function_definition(at) || is_assigned(at)) return;

    if (evaluates_code(at)) report(rule::eval, at);
    if (is_member(at) && tokens_.is(owner_of(at), "process")) {
      if (tokens_.is_any(at, "binding", "_linkedBinding", "dlopen")) report(rule::native_code, at);
      if (name == "execve") report(rule::child_process, at);
    }
    if (tokens_.is(at + 1, "(") && loads_modules(at)) check_load_call(at);
    if (is_typed_callee(at) && loads_modules(at)) report(rule::dynamic_import, at);
  }

  // In TypeScript, `f!(x)` and `f<T>(x)` are calls too.
  [[nodiscard]] bool is_typed_callee(std::size_t at) const {
    return tokens_.is(at + 1, "<") || (tokens_.is(at + 1, "!") && !tokens_.is(at + 2, "="));
  }

  // Checks a call such as require("fs"). Only a literal argument can be judged.
  void check_load_call(std::size_t callee) {
    const std::size_t argument = callee + 2;
    if (tokens_.is(argument, Kind::string) && tokens_.is_any(argument + 1, ")", ",")) {
      check_module_name(argument);
    } else {
      report(rule::dynamic_import, callee);
    }
  }

  void check_string(std::size_t at) {
    if (tokens_.is_any(at - 1, "from", "import")) check_module_name(at);
    // globalThis["eval"] names the function too.
    if (!tokens_.is(at - 1, "[") || !is_global_object(at - 2)) return;
    const std::string_view key = tokens_[at].text;
    if (key == "eval" || key == "Function") report(rule::eval, at);
  }

  void check_module_name(std::size_t at) {
    constexpr std::string_view builtin_prefix = "node:";
    std::string_view name = tokens_[at].text;
    if (name.starts_with(builtin_prefix)) name.remove_prefix(builtin_prefix.size());
    if (name == "child_process" || name == "cluster") report(rule::child_process, at);
    if (name == "vm" || name.starts_with("data:")) report(rule::exec, at);
    if (name.ends_with(".node")) report(rule::native_code, at);
    // An escape could spell any module's name.
    if (contains(name, "\\")) report(rule::dynamic_import, at);
  }

  void report(const ScanRule& broken_rule, std::size_t at) {
    const Token token = tokens_[at];
    // A string's finding points at its opening quote, which is not part of the token's text.
    const char* const start =
        token.kind == Kind::string ? token.text.data() - 1 : token.text.data();
    hits_.push_back({&broken_rule, start, quote(token.text)});
  }

  Tokens tokens_;
  std::vector<std::size_t> closing_parenthesis_;
  std::vector<Hit> hits_;
};

}  // namespace

std::vector<Hit> javascript_hits(std::string_view source) { return Scanner(source).run(); }

}  // namespace mayfly::scan
