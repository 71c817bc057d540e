#include "base/text.hpp"
#include "scan/tokens.hpp"

namespace mayfly::scan {
namespace {

using Kind = Token::Kind;
namespace rule = scan_rule;

class Scanner {
 public:
  explicit Scanner(std::string_view source)
      : tokens_(javascript_tokens(source)), closers_(tokens_.size()) {}

  std::vector<Hit> run() {
    std::vector<std::size_t> open;
    for (std::size_t at = 0; at < tokens_.size(); ++at) {
      if (tokens_.is(at, "(")) open.push_back(at);
      if (!tokens_.is(at, ")") || open.empty()) continue;
      closers_[open.back()] = at;
      open.pop_back();
    }
    for (std::size_t at = 0; at < tokens_.size(); ++at) {
      if (tokens_.is(at, Kind::name)) check_name(at);
      if (!tokens_.is(at, Kind::string)) continue;
      if (tokens_.is(at - 1, "from") || tokens_.is(at - 1, "import")) check_module(at);
      if (tokens_.is(at - 1, "[") && is_global(at - 2) &&
          (tokens_[at].text == "eval" || tokens_[at].text == "Function")) {
        report(rule::eval, at);
      }
    }
    return std::move(hits_);
  }

 private:
  [[nodiscard]] bool is_global(std::size_t at) const {
    return tokens_.is(at, "globalThis") || tokens_.is(at, "global") || tokens_.is(at, "window");
  }

  // A key of an object, or the name of a function or method that is being defined.
  [[nodiscard]] bool is_definition(std::size_t at) const {
    const bool key =
        tokens_.is(at + 1, ":") && (tokens_.is(at - 1, "{") || tokens_.is(at - 1, ","));
    if (key || !tokens_.is(at + 1, "(") || !tokens_.is(closers_[at + 1] + 1, "{")) return key;
    // A block on the next line follows a call whose semicolon was left out, unless a member is due.
    const char* close = tokens_[closers_[at + 1]].text.data();
    const bool same_line = !contains({close, tokens_[closers_[at + 1] + 1].text.data()}, "\n");
    return same_line || tokens_.is(at - 1, "{") || tokens_.is(at - 1, "}") ||
           tokens_.is(at - 1, "function");
  }

  void check_name(std::size_t at) {
    const std::string_view name = tokens_[at].text;
    if (contains(name, "\\"))
      return hits_.push_back({&rule::unscannable, name.data(), "a name with an escape"});
    if (is_definition(at) || (tokens_.is(at + 1, "=") && !tokens_.is(at + 2, "="))) return;
    const std::size_t owner = tokens_.is(at - 2, "?") ? at - 3 : at - 2;
    const bool member = tokens_.is(at - 1, ".");
    const bool global = !member || is_global(owner);
    const bool called = tokens_.is(at + 1, "(");
    const bool of_process = member && tokens_.is(owner, "process");
    if (global && (name == "eval" || (name == "Function" && (called || tokens_.is(at - 1, "new")))))
      report(rule::eval, at);
    if (of_process && (name == "binding" || name == "_linkedBinding" || name == "dlopen"))
      report(rule::native_code, at);
    if (of_process && name == "execve") report(rule::child_process, at);
    const bool loads =
        (name == "require" && (global || tokens_.is(owner, "module") ||
                               tokens_.is(owner, "mainModule") || tokens_.is(owner, "main"))) ||
        (name == "import" && !member) || name == "getBuiltinModule";
    if (!loads || !called) return;
    const bool literal =
        tokens_.is(at + 2, Kind::string) && (tokens_.is(at + 3, ")") || tokens_.is(at + 3, ","));
    literal ? check_module(at + 2) : report(rule::dynamic_import, at);
  }

  void check_module(std::size_t at) {
    std::string_view name = tokens_[at].text;
    if (name.starts_with("node:")) name.remove_prefix(5);
    if (name == "child_process" || name == "cluster") report(rule::child_process, at);
    if (name == "vm" || name.starts_with("data:")) report(rule::exec, at);
    if (name.ends_with(".node")) report(rule::native_code, at);
    if (contains(name, "\\")) report(rule::dynamic_import, at);
  }

  void report(const ScanRule& found, std::size_t at) {
    const int opening_quote = tokens_.is(at, Token::Kind::string) ? 1 : 0;
    hits_.push_back({&found, tokens_[at].text.data() - opening_quote, quote(tokens_[at].text)});
  }

  Tokens tokens_;
  std::vector<std::size_t> closers_;  // of each opening bracket
  std::vector<Hit> hits_;
};

}  // namespace

std::vector<Hit> javascript_hits(std::string_view source) { return Scanner(source).run(); }

}  // namespace mayfly::scan
