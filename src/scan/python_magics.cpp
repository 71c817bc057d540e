#include "scan/python_magics.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace mayfly::scan::python {
namespace {

struct MagicGroup {
  std::string_view names;
  const ScanRule* rule;
};

// IPython has many more magics, and a cell can define its own. Those are all unscannable.
constexpr std::array<MagicGroup, 6> magic_groups{{
    {"! sx system sc bash sh alias ls ll cat cp mv rm mkdir rmdir", &scan_rule::shell},
    {"pip conda mamba uv script python python3 perl ruby", &scan_rule::subprocess},
    {"run config", &scan_rule::exec},
    {"load_ext reload_ext aimport", &scan_rule::dynamic_import},
    {"matplotlib cd pwd pushd popd dirs env set_env who whos who_ls reset xdel precision", nullptr},
    {"lsmagic pinfo pinfo2 pdoc psource autoreload html HTML markdown latex svg", nullptr},
}};

std::string_view without_percent_signs(std::string_view name) {
  return name.substr(std::min(name.find_first_not_of('%'), name.size()));
}

// A backslash at the end of a line counts as a space.
constexpr std::string_view argument_gaps = " \t\\\r\n";

std::string_view without_leading_gap(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(argument_gaps), text.size()));
}

// Skips options such as "-q -n 10 -r3". The letters in `with_value` take a value.
std::string_view without_options(std::string_view arguments, std::string_view with_value) {
  bool expects_value = false;
  while (true) {
    arguments = without_leading_gap(arguments);
    const std::string_view word = arguments.substr(0, arguments.find_first_of(argument_gaps));
    const bool is_option = word.starts_with('-') && is_word(word, "-_");
    if (word.empty() || (!is_option && !expects_value)) return arguments;
    expects_value = !expects_value && word.find_first_of(with_value) == word.size() - 1;
    arguments.remove_prefix(word.size());
  }
}

// IPython runs the arguments of %config as Python, after it has put in the values of variables.
bool only_configures_figures(std::string_view arguments) {
  return trim(arguments).starts_with("InlineBackend.") &&
         arguments.find_first_of("${") == std::string_view::npos;
}

}  // namespace

bool writes_file(std::string_view name) { return is_one_of(name, "%%writefile %%file"); }

MagicEffect effect_of(const MagicCall& call) {
  const std::string_view name = without_percent_signs(call.name);
  if (name == "time") return {.code = without_options(call.arguments, ""), .has_python_body = true};
  if (name == "timeit") {
    return {.code = without_options(call.arguments, "nrpv"), .has_python_body = true};
  }
  if (name == "capture") return {.has_python_body = true};
  if (writes_file(call.name)) return {.has_python_body = contains(call.arguments, ".py")};
  if (name == "config" && only_configures_figures(call.arguments)) return {.code = call.arguments};
  if (is_one_of(name, "load_ext reload_ext") && trim(call.arguments) == "autoreload") return {};
  for (const MagicGroup& group : magic_groups) {
    if (is_one_of(name, group.names)) return {.rule = group.rule};
  }
  return {.rule = &scan_rule::unscannable};
}

}  // namespace mayfly::scan::python
