#include "scan/python_names.hpp"

#include <algorithm>
#include <array>
#include <optional>

#include "base/text.hpp"

namespace mayfly::scan::python {
namespace {

namespace rule = scan_rule;

constexpr std::string_view builtins_prefix = "builtins.";

struct WatchedName {
  std::string_view pattern;
  const ScanRule* rule;
};

// A pattern is a full name, and also covers that name's members. A final "*" matches any ending.
constexpr std::array<WatchedName, 28> watched_names{{
    {"os.system", &rule::shell},
    {"os.popen", &rule::shell},
    {"subprocess", &rule::subprocess},
    {"_posixsubprocess", &rule::subprocess},
    {"os.exec*", &rule::subprocess},
    {"os.spawn*", &rule::subprocess},
    {"os.posix_spawn*", &rule::subprocess},
    {"pty.spawn", &rule::subprocess},
    {"asyncio.create_subprocess_*", &rule::subprocess},
    {"asyncio.subprocess", &rule::subprocess},
    {"builtins.eval", &rule::eval},
    {"builtins.exec", &rule::exec},
    {"builtins.compile", &rule::exec},
    {"runpy", &rule::exec},
    {"code.Interactive*", &rule::exec},
    {"code.interact", &rule::exec},
    // IPython's shell runs any text as a cell, a magic or a command.
    {"builtins.get_ipython", &rule::exec},
    {"builtins.__notebook__", &rule::exec},
    {"IPython.*", &rule::exec},
    {"builtins.__import__", &rule::dynamic_import},
    {"importlib.import_module", &rule::dynamic_import},
    {"importlib.__import__", &rule::dynamic_import},
    {"importlib.util.module_from_spec", &rule::dynamic_import},
    {"importlib.machinery.SourceFileLoader", &rule::dynamic_import},
    {"pkgutil.resolve_name", &rule::dynamic_import},
    {"ctypes", &rule::native_code},
    {"_ctypes", &rule::native_code},
    {"cffi", &rule::native_code},
}};

// These parts of a watched package only show values.
constexpr std::array<std::string_view, 6> harmless_names{
    "IPython.display",    "IPython.core.display", "IPython.lib.display",
    "IPython.lib.pretty", "IPython.__version__",  "IPython.version_info"};

bool matches(std::string_view pattern, std::string_view name) {
  if (pattern.ends_with('*')) return name.starts_with(pattern.substr(0, pattern.size() - 1));
  if (!name.starts_with(pattern)) return false;
  return name.size() == pattern.size() || name[pattern.size()] == '.';
}

void replace_prefix(std::string& name, std::string_view prefix, std::string_view replacement) {
  if (name.starts_with(prefix)) name.replace(0, prefix.size(), replacement);
}

// Returns the rule that watches a full name, or nullptr.
const ScanRule* find_rule(std::string name) {
  replace_prefix(name, "posix.", "os.");
  replace_prefix(name, "__builtins__.", builtins_prefix);
  for (const std::string_view harmless : harmless_names) {
    if (matches(harmless, name)) return nullptr;
  }
  for (const WatchedName& watched : watched_names) {
    if (matches(watched.pattern, name)) return watched.rule;
  }
  return nullptr;
}

// Returns the ASCII character that Python reads a full-width or mathematical one as.
std::optional<char> ascii_equivalent(char32_t code_point) {
  // The full-width forms repeat ASCII from "!" to "~".
  constexpr char32_t first_full_width = 0xFF01;
  constexpr char32_t last_full_width = 0xFF5E;
  if (code_point >= first_full_width && code_point <= last_full_width) {
    return static_cast<char>('!' + (code_point - first_full_width));
  }
  // The mathematical letters repeat this alphabet in bold, italic and other styles.
  constexpr std::string_view alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
  constexpr char32_t first_mathematical = 0x1D400;
  constexpr char32_t last_mathematical = 0x1D6A3;
  if (code_point >= first_mathematical && code_point <= last_mathematical) {
    return alphabet[(code_point - first_mathematical) % alphabet.size()];
  }
  return std::nullopt;
}

}  // namespace

std::string normalize_name(std::string_view name) {
  const bool is_ascii = std::ranges::all_of(name, [](unsigned char byte) { return byte < 0x80; });
  if (is_ascii) return std::string(name);

  std::string normalized;
  while (!name.empty()) {
    const CodePoint character = first_code_point(name);
    // A byte that is not valid UTF-8 is copied as it is.
    const std::size_t size = std::max<std::size_t>(character.size, 1);
    if (const auto ascii = ascii_equivalent(character.value)) {
      normalized += *ascii;
    } else {
      normalized += name.substr(0, size);
    }
    name.remove_prefix(size);
  }
  return normalized;
}

DottedName read_dotted_name(const Tokens& tokens, std::size_t start) {
  DottedName name{.text = "", .end = start};
  if (tokens.is(start, Token::Kind::name)) {
    name.text = normalize_name(tokens[start].text);
    ++name.end;
  }
  while (tokens.is(name.end, ".")) {
    const std::size_t member = name.end + 1;
    // In `from . import x`, the keyword follows a dot without being a member.
    if (!tokens.is(member, Token::Kind::name) || tokens.is(member, "import")) break;
    name.text += '.';
    name.text += normalize_name(tokens[member].text);
    name.end = member + 1;
  }
  return name;
}

std::string first_component(const std::string& dotted_name) {
  return dotted_name.substr(0, dotted_name.find('.'));
}

bool is_watched_builtin(const std::string& name) {
  return find_rule(std::string(builtins_prefix) + name) != nullptr;
}

bool has_watched_members(const std::string& module) {
  const std::string prefix = module + ".";
  return std::ranges::any_of(watched_names, [&](const WatchedName& watched) {
    return watched.pattern.starts_with(prefix);
  });
}

bool report_if_watched(const std::string& full_name, const Token& token, std::vector<Hit>& hits) {
  const ScanRule* found = find_rule(full_name);
  if (found == nullptr) return false;
  std::string_view shown = full_name;
  if (shown.starts_with(builtins_prefix)) shown.remove_prefix(builtins_prefix.size());
  hits.push_back({found, token.text.data(), quote(shown)});
  return true;
}

}  // namespace mayfly::scan::python
