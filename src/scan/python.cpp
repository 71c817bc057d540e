#include <algorithm>

#include "base/text.hpp"
#include "scan/tokens.hpp"

namespace mayfly::scan {
namespace {

using Kind = Token::Kind;
namespace rule = scan_rule;

// By full name. A module's entry covers all that is in it, and "*" the rest of a name.
constexpr std::array<std::pair<std::string_view, const ScanRule*>, 25> watched{{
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

const ScanRule* rule_for(std::string name) {
  if (name.starts_with("posix.")) name.replace(0, 5, "os");
  if (name.starts_with("__builtins__.")) name.replace(0, 12, "builtins");
  for (const auto& [pattern, found] : watched) {
    const std::string_view stem = pattern.substr(0, pattern.find('*'));
    if (name.starts_with(stem) &&
        (stem != pattern || name.size() == stem.size() || name[stem.size()] == '.'))
      return found;
  }
  return nullptr;
}

// Python reads full-width and mathematical letters in a name as the plain ones.
std::string plain_name(std::string_view name) {
  std::string plain;
  for (std::size_t at = 0; at < name.size();) {
    const unsigned lead = static_cast<unsigned char>(name[at]);
    const std::string_view bytes = name.substr(at, lead >= 0xF0 ? 4 : lead >= 0xE0 ? 3 : 1);
    unsigned point = lead & 0x0FU;
    for (const unsigned char byte : bytes.substr(1)) point = point << 6U | (byte & 0x3FU);
    if (point >= 0xFF01 && point <= 0xFF5E) {
      plain += static_cast<char>(point - 0xFEE0);
    } else if (point >= 0x1D400 && point <= 0x1D6A3) {
      const unsigned letter = (point - 0x1D400) % 52;
      plain += static_cast<char>(letter < 26 ? 'A' + letter : 'a' + letter - 26);
    } else {
      plain += bytes;
    }
    at += bytes.size();
  }
  return plain;
}

class Scanner {
 public:
  Scanner(std::string_view source, Names& names)
      : source_(source), tokens_(python_tokens(source)), skip_(tokens_.size()), names_(names) {}

  std::vector<Hit> run() {
    check_encoding();
    for (std::size_t at = 0; at < tokens_.size(); ++at) bind(at);
    while (!blocks_.empty()) leave_block(tokens_.size());
    for (std::size_t at = 0; at < tokens_.size(); ++at) {
      if (tokens_.is(at, Kind::name) && !skip_[at] && !tokens_.is(at - 1, ".")) check_use(at);
    }
    return std::move(hits_);
  }

 private:
  // In UTF-7 and its like, Python would read other code than we do.
  void check_encoding() {
    const std::string_view head = source_.substr(0, source_.find('\n', source_.find('\n') + 1));
    for (const std::string_view line : split(head, '\n')) {
      if (!trim(line).empty() && !trim(line).starts_with('#')) return;
      const std::size_t at = std::min(line.find("coding:"), line.find("coding="));
      if (at == std::string_view::npos) continue;
      std::string name = to_lower(split(trim(line.substr(at + 7, 40)), ' ').front());
      std::erase_if(name, [](char letter) { return letter == '-' || letter == '_'; });
      const std::array plain{"utf8", "ascii", "usascii", "latin", "iso8859", "cp125", "windows125"};
      if (std::ranges::none_of(plain, [&](const char* start) { return name.starts_with(start); })) {
        hits_.push_back({&rule::unscannable, line.data(), "source in this encoding"});
      }
    }
  }

  // Reads "a.b.c" and moves past it.
  std::string dotted(std::size_t& at) const {
    std::string name = tokens_.is(at, Kind::name) ? plain_name(tokens_[at++].text) : "";
    for (; tokens_.is(at, ".") && tokens_.is(at + 1, Kind::name) && !tokens_.is(at + 1, "import");
         at += 2) {
      name += "." + plain_name(tokens_[at + 1].text);
    }
    return name;
  }

  // Learns what the names stand for.
  void bind(std::size_t at) {
    if (tokens_.is(at - 1, Kind::line_end) && !tokens_.is(at, Kind::line_end)) enter_line(at);
    if (tokens_.is(at, ":") && tokens_.is(at - 1, ")")) in_signature_ = false;
    if (skip_[at] || !tokens_.is(at, Kind::name)) return;
    const std::string name = plain_name(tokens_[at].text);
    if (name == "import") return bind_import(at);
    if (tokens_.is(at - 1, "def") || tokens_.is(at - 1, "class")) {
      skip_[at] = true;
      define(name);
      in_signature_ = tokens_.is(at - 1, "def");
      return;
    }
    if (is_target(at, name)) {
      skip_[at] = true;
      names_.variables.insert(name);
      return;
    }
    const bool listed =
        tokens_.is(at - 1, "(") || tokens_.is(at - 1, ",") || tokens_.is(at - 1, "*");
    const bool annotated = tokens_.is(at - 1, Kind::line_end) && tokens_.is(at + 1, ":");
    // In f"{eval=}" the field ends after the sign, with an empty token.
    const bool assigned = tokens_.is(at + 1, "=") &&
                          !(tokens_.is(at + 2, Kind::other) && tokens_[at + 2].text.empty());
    if (tokens_.is(at - 1, ".") ||
        !(assigned || annotated ||
          (in_signature_ && listed && !tokens_.is(at + 1, "(") && !tokens_.is(at + 1, ".")) ||
          tokens_.is(at - 1, "for") || tokens_.is(at - 1, "as") || tokens_.is(at - 1, "lambda"))) {
      return;
    }
    skip_[at] = true;
    if (in_signature_ || !listed) names_.variables.insert(name);
    std::size_t end = at + 2;
    if (const std::string value = assigned && !listed ? dotted(end) : "";
        names_.aliases.contains(value) && tokens_.is(end, Kind::line_end)) {
      names_.aliases.try_emplace(name, names_.aliases[value]);
    }
  }

  // A method's name is no name in the module, and a nested function's holds only around it.
  void define(const std::string& name) {
    const auto around =
        std::find_if(blocks_.rbegin() + (blocks_.empty() ? 0 : 1), blocks_.rend(),
                     [](const Block& block) { return block.is_class || block.is_function; });
    if (around == blocks_.rend()) {
      names_.defined.insert(name);
    } else if (around->is_function && rule_for("builtins." + name) != nullptr) {
      around->locals.insert(name);
    }
  }

  // Whether a built-in's name is bound as one of several, as in `train, eval = split()`, or by :=.
  [[nodiscard]] bool is_target(std::size_t at, const std::string& name) const {
    if (rule_for("builtins." + name) == nullptr || tokens_.is(at - 1, ".")) return false;
    if (tokens_.is(at + 1, ":=") || (tokens_.is(at + 1, ":") && tokens_.is(at + 2, "=")))
      return true;
    const auto in_list = [&](std::size_t one) {
      if (tokens_.is(one, Kind::name))
        return !tokens_.is(one, "for") && !tokens_.is(one, "in") && !tokens_.is(one, "lambda") &&
               !tokens_.is(one + 1, "(");
      return tokens_.is(one, ",") || tokens_.is(one, "(") || tokens_.is(one, ")") ||
             tokens_.is(one, "*");
    };
    std::size_t first = at;
    std::size_t last = at;
    while (at - first < 64 && in_list(first - 1)) --first;
    while (last - at < 64 && in_list(last)) ++last;
    return (tokens_.is(first - 1, "for") && tokens_.is(last, "in")) ||
           (tokens_.is(first - 1, "lambda") && tokens_.is(last, ":")) ||
           (tokens_.is(first - 1, Kind::line_end) && tokens_.is(last, "=") && last - first > 1);
  }

  void leave_block(std::size_t end) {
    const Block& block = blocks_.back();
    for (std::size_t at = block.start; at < end && !block.locals.empty(); ++at) {
      if (block.locals.contains(tokens_[at].text)) skip_[at] = true;
    }
    blocks_.pop_back();
  }

  void enter_line(std::size_t at) {
    const char* start = tokens_[at].text.data();
    const std::string_view before =
        source_.substr(0, static_cast<std::size_t>(start - source_.data()));
    const std::size_t indent = before.size() - (before.find_last_not_of(" \t") + 1);
    while (!blocks_.empty() && blocks_.back().indent >= indent) leave_block(at);
    // Python takes no deeper nesting.
    if (blocks_.size() > 100) throw TooComplex(start);
    blocks_.push_back({indent,
                       at,
                       tokens_.is(at, "class"),
                       tokens_.is(at, "def") || tokens_.is(at + 1, "def"),
                       {}});
    in_signature_ = false;
  }

  // Of two meanings that a name has in different scopes, the watched one counts.
  void alias(const std::string& name, const std::string& meaning) {
    std::string& known = names_.aliases[name];
    const auto is_watched = [](const std::string& module) {
      return std::ranges::any_of(
          watched, [&](const auto& entry) { return entry.first.starts_with(module + "."); });
    };
    if (!is_watched(known) || is_watched(meaning)) known = meaning;
  }

  void bind_import(std::size_t keyword) {
    std::size_t first = keyword;
    while (!tokens_.is(first, "from") &&
           (tokens_.is(first - 1, ".") || tokens_.is(first - 1, Kind::name)) &&
           keyword - first < 64)
      --first;
    std::size_t at = first + 1;
    const bool from = tokens_.is(first, "from");
    const std::string module = from ? dotted(at) + "." : "";
    if (from && report(module.substr(0, module.size() - 1), first + 1)) reported_import_ = keyword;
    for (at = keyword + 1; tokens_.is(at, "(") || tokens_.is(at, ",") || tokens_.is(at, "*") ||
                           tokens_.is(at, Kind::name);) {
      if (tokens_.is(at, "*") && names_.starred.size() < 64) names_.starred.insert(module);
      if (!tokens_.is(at, Kind::name)) {
        ++at;
        continue;
      }
      const std::size_t start = at;
      const std::string name = dotted(at);
      if (reported_import_ != keyword) report(module + name, start);
      if (tokens_.is(at, "as")) {
        alias(dotted(++at), module + name);
      } else {
        const std::string root = name.substr(0, name.find('.'));
        alias(root, module + root);
      }
    }
    for (std::size_t part = from ? first : keyword; part < at; ++part) skip_[part] = true;
  }

  void check_use(std::size_t start) {
    std::size_t end = start;
    std::string name = dotted(end);
    // getattr(os, "system") and __builtins__["eval"] name it too.
    const bool by_getattr = tokens_.is(start - 2, "getattr") && tokens_.is(end, ",");
    if ((by_getattr || tokens_.is(end, "[")) && tokens_.is(end + 1, Kind::string))
      name.append(".").append(tokens_[end + 1].text.substr(0, 64));
    const std::string root = name.substr(0, name.find('.'));
    const std::string rest = name.substr(root.size());
    if (const auto alias = names_.aliases.find(root); alias != names_.aliases.end()) {
      // As in os.path.os.system, a module is also an attribute of those that import it.
      if (!report(alias->second + rest, start) && contains(rest, ".os."))
        report(rest.substr(rest.rfind(".os.") + 1), start);
      return;
    }
    // A variable may hold anything, so only a call of it is suspect.
    if (names_.defined.contains(root) ||
        (names_.variables.contains(root) && !(rest.empty() && tokens_.is(end, "("))))
      return;
    if (!rest.empty() && report(name, start)) return;
    const bool from_star = std::ranges::any_of(
        names_.starred, [&](const std::string& module) { return report(module + name, start); });
    if (!from_star && !(root == "compile" && names_.starred.contains("re.")))
      report("builtins." + name, start);
  }

  bool report(const std::string& name, std::size_t at) {
    const ScanRule* found = rule_for(name);
    if (found != nullptr)
      hits_.push_back({found, tokens_[at].text.data(),
                       quote(name.starts_with("builtins.") ? name.substr(9) : name)});
    return found != nullptr;
  }

  struct Block {
    std::size_t indent;
    std::size_t start;
    bool is_class;
    bool is_function;
    std::set<std::string, std::less<>> locals;
  };

  std::string_view source_;
  Tokens tokens_;
  std::vector<bool> skip_;  // tokens that bind a name, and do not use it
  std::vector<Block> blocks_;
  bool in_signature_ = false;
  std::size_t reported_import_ = SIZE_MAX;
  Names& names_;
  std::vector<Hit> hits_;
};

}  // namespace

std::vector<Hit> python_hits(std::string_view source, Names& names) {
  return Scanner(source, names).run();
}

}  // namespace mayfly::scan
