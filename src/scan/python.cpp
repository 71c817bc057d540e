#include <algorithm>
#include <array>
#include <string>

#include "base/text.hpp"
#include "scan/hits.hpp"
#include "scan/python_bindings.hpp"
#include "scan/python_magics.hpp"
#include "scan/python_names.hpp"

namespace mayfly::scan {
namespace {

using Kind = Token::Kind;

constexpr std::size_t max_member_name = 64;

// Whether ASCII text means the same in the encoding as it does in UTF-8.
bool is_ascii_compatible(std::string_view encoding) {
  constexpr std::array prefixes{"utf8",    "ascii", "usascii",   "latin",
                                "iso8859", "cp125", "windows125"};
  std::string name = to_lower(encoding);
  std::erase_if(name, [](char letter) { return letter == '-' || letter == '_'; });
  return std::ranges::any_of(prefixes,
                             [&](const char* prefix) { return name.starts_with(prefix); });
}

// Returns the first name that follows "coding:" or "coding=" in a comment, or else an empty text.
std::string_view declared_encoding(std::string_view comment) {
  constexpr std::string_view marker = "coding";
  for (auto at = comment.find(marker); at != std::string_view::npos; at = comment.find(marker)) {
    comment.remove_prefix(at + marker.size());
    if (!comment.starts_with(':') && !comment.starts_with('=')) continue;
    const std::size_t start = std::min(comment.find_first_not_of(" \t", 1), comment.size());
    std::size_t end = start;
    while (end < comment.size() && is_word(comment.substr(end, 1), "-_.")) ++end;
    if (end > start) return comment.substr(start, end - start);
  }
  return {};
}

// A comment in the first two lines can declare the source's encoding (PEP 263). In one such as
// UTF-7, Python would read different code from what the scanner sees.
void check_encoding(std::string_view source, std::vector<Hit>& hits) {
  const std::size_t first_line_end = source.find('\n');
  const std::size_t second_line_end = source.find('\n', first_line_end + 1);
  for (const std::string_view line : split(source.substr(0, second_line_end), '\n')) {
    const std::string_view content = trim(line);
    if (!content.empty() && !content.starts_with('#')) return;
    const std::string_view declared = declared_encoding(line);
    if (!declared.empty() && !is_ascii_compatible(declared)) {
      hits.push_back({&scan_rule::unscannable, line.data(), "source in this encoding"});
    }
  }
}

// Like read_dotted_name, but getattr(os, "system") and __builtins__["eval"] name a member too.
python::DottedName read_reference(const Tokens& tokens, std::size_t start) {
  python::DottedName name = python::read_dotted_name(tokens, start);
  const bool is_getattr_argument = tokens.is(start - 2, "getattr") && tokens.is(name.end, ",");
  const bool is_subscripted = tokens.is(name.end, "[");
  const Token key = tokens[name.end + 1];
  if ((is_getattr_argument || is_subscripted) && key.kind == Kind::string) {
    name.text += '.';
    name.text += key.text.substr(0, max_member_name);
  }
  return name;
}

// Works out what the name that starts at a token refers to, and reports it if it is watched.
void check_use(const Tokens& tokens, std::size_t start, const Names& names,
               std::vector<Hit>& hits) {
  const auto report = [&](const std::string& full_name) {
    return python::report_if_watched(full_name, tokens[start], hits);
  };
  const python::DottedName name = read_reference(tokens, start);
  const std::string root = python::first_component(name.text);
  const std::string members = name.text.substr(root.size());

  if (const auto alias = names.aliases.find(root); alias != names.aliases.end()) {
    if (report(alias->second + members)) return;
    // A module is also an attribute of the modules that import it, as in os.path.os.system.
    const std::size_t os_at = members.rfind(".os.");
    if (os_at != std::string::npos) report(members.substr(os_at + 1));
    return;
  }
  if (names.defined.contains(root)) return;
  // A variable may hold anything, so only a direct call of it is suspect.
  const bool is_direct_call = members.empty() && tokens.is(name.end, "(");
  if (!is_direct_call && names.variables.contains(root)) return;

  // Nothing here binds the name. It is a module, or comes from a star import, or is a built-in.
  if (!members.empty() && report(name.text)) return;
  for (const std::string& module : names.starred) {
    if (report(module + name.text)) return;
  }
  const bool is_regex_compile = root == "compile" && names.starred.contains("re.");
  if (!is_regex_compile) report("builtins." + name.text);
}

}  // namespace

std::vector<Hit> python_hits(std::string_view source, Names& names) {
  const Tokens tokens = python_tokens(source);
  Names names_of_file;
  Names& bound = python::writes_file(tokens[0].text) ? names_of_file : names;
  std::vector<Hit> hits;
  check_encoding(source, hits);
  // All bindings are collected first, because a function may use a name that is bound below it.
  const std::vector<bool> skipped = python::find_bindings(source, tokens, bound, hits);
  for (std::size_t at = 0; at < tokens.size(); ++at) {
    const Token token = tokens[at];
    if (token.rule != nullptr) hits.push_back({token.rule, token.text.data(), quote(token.text)});
    if (!tokens.is(at, Kind::name) || skipped[at]) continue;
    const bool is_attribute = tokens.is(at - 1, ".");
    if (!is_attribute) check_use(tokens, at, bound, hits);
  }
  return hits;
}

}  // namespace mayfly::scan
