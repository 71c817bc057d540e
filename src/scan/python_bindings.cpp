#include "scan/python_bindings.hpp"

#include <functional>
#include <set>
#include <string>
#include <utility>

#include "scan/python_names.hpp"

namespace mayfly::scan::python {
namespace {

using Kind = Token::Kind;

// Python itself refuses deeper indentation.
constexpr std::size_t max_block_depth = 100;
// These two bounds keep the scan's time linear in the source's size.
constexpr std::size_t max_lookaround = 64;
constexpr std::size_t max_star_imports = 64;

// A logical line, together with the more deeply indented lines that follow it.
struct Block {
  std::size_t indent = 0;
  std::size_t first_token = 0;
  bool is_class = false;
  bool is_function = false;
  // These nested functions and classes hide watched built-ins, within this function only.
  std::set<std::string, std::less<>> shadowing_locals{};
};

class BindingFinder {
 public:
  BindingFinder(std::string_view source, const Tokens& tokens, Names& names, std::vector<Hit>& hits)
      : source_(source), tokens_(tokens), names_(names), hits_(hits), skipped_(tokens.size()) {}

  std::vector<bool> run() {
    for (std::size_t at = 0; at < tokens_.size(); ++at) {
      if (starts_line(at) && !tokens_.is(at, Kind::line_end)) enter_line(at);
      if (tokens_.is(at, ":") && tokens_.is(at - 1, ")")) in_signature_ = false;
      if (tokens_.is(at, Kind::name) && !skipped_[at]) visit_name(at);
    }
    while (!blocks_.empty()) leave_block(tokens_.size());
    return std::move(skipped_);
  }

 private:
  [[nodiscard]] bool starts_line(std::size_t at) const {
    return tokens_.is(at - 1, Kind::line_end);
  }

  void enter_line(std::size_t at) {
    const char* const start = tokens_[at].text.data();
    const std::string_view before(source_.data(), start);
    const std::size_t indent = before.size() - (before.find_last_not_of(" \t") + 1);
    while (!blocks_.empty() && blocks_.back().indent >= indent) leave_block(at);
    if (blocks_.size() > max_block_depth) throw TooComplex(start);
    // The keyword is the second token in `async def`.
    const bool is_function = tokens_.is(at, "def") || tokens_.is(at + 1, "def");
    blocks_.push_back({.indent = indent,
                       .first_token = at,
                       .is_class = tokens_.is(at, "class"),
                       .is_function = is_function});
    in_signature_ = false;
  }

  void leave_block(std::size_t end) {
    const Block& block = blocks_.back();
    if (!block.shadowing_locals.empty()) {
      for (std::size_t at = block.first_token; at < end; ++at) {
        if (block.shadowing_locals.contains(tokens_[at].text)) skipped_[at] = true;
      }
    }
    blocks_.pop_back();
  }

  void visit_name(std::size_t at) {
    const std::string name = normalize_name(tokens_[at].text);
    if (name == "import") {
      bind_import(at);
      return;
    }
    // An attribute binds no name.
    if (tokens_.is(at - 1, ".")) return;

    if (tokens_.is(at - 1, "def") || tokens_.is(at - 1, "class")) {
      skipped_[at] = true;
      bind_definition(name);
      in_signature_ = tokens_.is(at - 1, "def");
    } else if (is_watched_builtin(name) && (is_walrus_target(at) || is_in_target_list(at))) {
      skipped_[at] = true;
      names_.variables.insert(name);
    } else if (is_single_target(at)) {
      skipped_[at] = true;
      bind_variable(at, name);
    }
  }

  // Returns the innermost class or function around the current line, or nullptr at module level.
  Block* enclosing_scope() {
    if (blocks_.empty()) return nullptr;
    // The last block is the current line itself.
    for (auto block = blocks_.rbegin() + 1; block != blocks_.rend(); ++block) {
      if (block->is_class || block->is_function) return &*block;
    }
    return nullptr;
  }

  // A method's name hides nothing, and a nested function's name is visible only in its parent.
  void bind_definition(const std::string& name) {
    Block* const scope = enclosing_scope();
    if (scope == nullptr) {
      names_.defined.insert(name);
    } else if (scope->is_function && is_watched_builtin(name)) {
      scope->shadowing_locals.insert(name);
    }
  }

  [[nodiscard]] bool is_walrus_target(std::size_t at) const {
    return tokens_.is(at + 1, ":=") || (tokens_.is(at + 1, ":") && tokens_.is(at + 2, "="));
  }

  [[nodiscard]] bool fits_target_list(std::size_t at) const {
    if (!tokens_.is(at, Kind::name)) return tokens_.is_any(at, ",", "(", ")", "*");
    const bool is_called = tokens_.is(at + 1, "(");
    return !is_called && !tokens_.is_any(at, "for", "in", "lambda");
  }

  // Whether the name is bound as one of several, as in `train, eval = split()`.
  [[nodiscard]] bool is_in_target_list(std::size_t at) const {
    std::size_t first = at;
    while (at - first < max_lookaround && fits_target_list(first - 1)) --first;
    std::size_t end = at;
    while (end - at < max_lookaround && fits_target_list(end)) ++end;

    if (tokens_.is(first - 1, "for")) return tokens_.is(end, "in");
    if (tokens_.is(first - 1, "lambda")) return tokens_.is(end, ":");
    return starts_line(first) && tokens_.is(end, "=") && end - first > 1;
  }

  // Whether the name starts an item of a list, such as an argument or a parameter.
  [[nodiscard]] bool starts_list_item(std::size_t at) const {
    return tokens_.is_any(at - 1, "(", ",", "*");
  }

  [[nodiscard]] bool is_assigned(std::size_t at) const {
    if (!tokens_.is(at + 1, "=")) return false;
    // f"{eval=}" prints the name's value. The lexer ends such a field with an empty token.
    const bool ends_field = tokens_.is(at + 2, Kind::other) && tokens_[at + 2].text.empty();
    return !ends_field;
  }

  [[nodiscard]] bool is_single_target(std::size_t at) const {
    const bool is_annotated = starts_line(at) && tokens_.is(at + 1, ":");
    const bool is_parameter =
        in_signature_ && starts_list_item(at) && !tokens_.is_any(at + 1, "(", ".");
    return is_assigned(at) || is_annotated || is_parameter ||
           tokens_.is_any(at - 1, "for", "as", "lambda");
  }

  void bind_variable(std::size_t at, const std::string& name) {
    if (starts_list_item(at)) {
      // Outside a signature this is a keyword argument, which binds nothing.
      if (in_signature_) names_.variables.insert(name);
      return;
    }
    names_.variables.insert(name);
    if (!is_assigned(at)) return;
    // After `o = os`, the name `o` stands for the module too.
    const DottedName value = read_dotted_name(tokens_, at + 2);
    const auto alias = names_.aliases.find(value.text);
    if (alias != names_.aliases.end() && tokens_.is(value.end, Kind::line_end)) {
      names_.aliases.try_emplace(name, alias->second);
    }
  }

  // Scopes are not told apart. If a name has two meanings, the one with watched members is kept.
  void add_alias(const std::string& name, const std::string& meaning) {
    std::string& current = names_.aliases[name];
    if (has_watched_members(meaning) || !has_watched_members(current)) current = meaning;
  }

  // Returns the index of the statement's `from` if it has one, or else that of its `import`.
  [[nodiscard]] std::size_t find_statement_start(std::size_t import_at) const {
    std::size_t at = import_at;
    while (import_at - at < max_lookaround) {
      if (!tokens_.is(at - 1, ".") && !tokens_.is(at - 1, Kind::name)) break;
      --at;
      if (tokens_.is(at, "from")) return at;
    }
    return import_at;
  }

  // What `from MODULE import` says about the names that follow it.
  struct ImportSource {
    std::string prefix;  // This is "MODULE.", or empty for a plain `import`.
    bool is_reported = false;
  };

  void bind_import(std::size_t import_at) {
    const std::size_t start = find_statement_start(import_at);
    ImportSource source;
    if (start != import_at) {
      const std::string module = read_dotted_name(tokens_, start + 1).text;
      source.prefix = module + ".";
      source.is_reported = report_if_watched(module, tokens_[start + 1], hits_);
    }
    std::size_t at = import_at + 1;
    while (tokens_.is(at, Kind::name) || tokens_.is_any(at, "(", ",", "*")) {
      if (tokens_.is(at, Kind::name)) {
        at = bind_imported_name(at, source);
        continue;
      }
      if (tokens_.is(at, "*") && names_.starred.size() < max_star_imports) {
        names_.starred.insert(source.prefix);
      }
      ++at;
    }
    for (std::size_t index = start; index < at; ++index) skipped_[index] = true;
  }

  // Reads "a.b" or "a.b as c", and returns the index of the token after it.
  std::size_t bind_imported_name(std::size_t at, const ImportSource& source) {
    const DottedName name = read_dotted_name(tokens_, at);
    const std::string full_name = source.prefix + name.text;
    if (!source.is_reported) report_if_watched(full_name, tokens_[at], hits_);
    if (tokens_.is(name.end, "as")) {
      const DottedName alias = read_dotted_name(tokens_, name.end + 1);
      add_alias(alias.text, full_name);
      return alias.end;
    }
    // `import a.b` binds only `a`.
    const std::string root = first_component(name.text);
    add_alias(root, source.prefix + root);
    return name.end;
  }

  std::string_view source_;
  const Tokens& tokens_;
  Names& names_;
  std::vector<Hit>& hits_;
  std::vector<bool> skipped_;
  std::vector<Block> blocks_;  // These are the blocks around the current token, outermost first.
  bool in_signature_ = false;
};

}  // namespace

std::vector<bool> find_bindings(std::string_view source, const Tokens& tokens, Names& names,
                                std::vector<Hit>& hits) {
  return BindingFinder(source, tokens, names, hits).run();
}

}  // namespace mayfly::scan::python
