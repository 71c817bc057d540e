#include "lint/team/config.hpp"

#include <utility>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/finding_json.hpp"
#include "base/text.hpp"
#include "lint/paths.hpp"
#include "lint/rules.hpp"
#include "lint/team/excludes.hpp"
#include "policy/load.hpp"
#include "policy/yaml.hpp"

namespace mayfly::linter {
namespace {

using NodeKind = yaml::Node::Kind;
using MaybeProblem = std::optional<Problem>;

constexpr Bytes max_config_size{1 * mib};
constexpr std::size_t max_globs = 1000;

std::string nearest_rule(const std::string& name) {
  std::vector<std::string> names;
  for (const Rule& rule : rules()) names.emplace_back(rule.name);
  return nearest(name, names);
}

MaybeProblem read_level(const yaml::Entry& entry, Config& config) {
  const Rule* const rule = find_rule(entry.key->text);
  if (rule == nullptr) {
    return Problem{entry.key->at, "there is no rule " + quote(entry.key->text),
                   "Did you mean " + quote(nearest_rule(entry.key->text)) + "?"};
  }
  if (rule->name == baseline_rule) {
    return Problem{entry.key->at, "a project cannot change how the baseline is enforced",
                   "Remove the line."};
  }
  const std::optional<Severity> severity = parse_severity(entry.value->text);
  if (!severity && entry.value->text != "off") {
    return Problem{entry.key->at, "there is no level " + quote(entry.value->text),
                   "Write off, note, warning or error."};
  }
  const bool is_new = config.levels.emplace(rule->id, severity).second;
  if (is_new) return std::nullopt;
  return Problem{entry.key->at, "the rule " + quote(rule->name) + " is set twice", "Keep one."};
}

MaybeProblem read_levels(const yaml::Node& node, Config& config) {
  if (node.kind != NodeKind::map) {
    return Problem{node.at, "'rules' must be a map", "Write a line such as published-port: off."};
  }
  for (const yaml::Entry& entry : node.entries) {
    if (auto problem = read_level(entry, config)) return problem;
  }
  return std::nullopt;
}

MaybeProblem read_globs(const yaml::Node& node, Config& config) {
  Problem wrong_type{node.at, "'exclude' must be a list of up to 1,000 globs",
                     "Write a list such as [examples, 'tests/*.yaml']."};
  if (node.kind != NodeKind::list || node.items.size() > max_globs) return wrong_type;
  for (const yaml::NodePtr& item : node.items) {
    if (item->text.empty()) return wrong_type;
    config.exclude.push_back(item->text);
  }
  return std::nullopt;
}

MaybeProblem read_config_key(const yaml::Entry& entry, Config& config) {
  const std::string& key = entry.key->text;
  const yaml::Node& value = *entry.value;
  if (!is_one_of(key, "version rules exclude known")) {
    return Problem{entry.key->at, "there is no key " + quote(key),
                   "The keys are version, rules, exclude and known."};
  }
  if (value.kind == NodeKind::null) return std::nullopt;
  if (key == "rules") return read_levels(value, config);
  if (key == "exclude") return read_globs(value, config);
  if (key == "version") {
    if (value.text == "1") return std::nullopt;
    return Problem{value.at, "this mayfly reads only version 1", "Write 1, or upgrade mayfly."};
  }
  if (value.text.empty()) return Problem{value.at, "'known' must be a path", "Name a file."};
  config.known = path_from(folder_of(config.file), value.text);
  return std::nullopt;
}

MaybeProblem read_config_text(const std::string& text, Config& config) {
  const auto root = yaml::parse(text);
  if (!root) return root.error();
  if ((*root)->kind != NodeKind::map && (*root)->kind != NodeKind::null) {
    return Problem{(*root)->at, "the file must be a map", "Start it with 'rules:' or 'exclude:'."};
  }
  for (const yaml::Entry& entry : (*root)->entries) {
    if (auto problem = read_config_key(entry, config)) return problem;
  }
  return std::nullopt;
}

}  // namespace

Expected<Config> parse_config(std::string_view bytes, const std::string& file) {
  const Expected<std::string> text = to_utf8(bytes);
  if (!text) {
    return fail("invalid_config", printable(file) + ": " + text.error().message, text.error().fix);
  }
  Config config{.file = file};
  const MaybeProblem problem = read_config_text(convert_cr_line_ends(*text), config);
  if (!problem) return config;
  return fail("invalid_config", describe(file, *problem), problem->fix);
}

Expected<Config> read_config(const std::string& path) {
  const auto bytes = read_file(path, max_config_size);
  if (!bytes) return failure(bytes);
  return parse_config(*bytes, path);
}

std::optional<Severity> parse_severity(std::string_view name) {
  for (const Severity severity : {Severity::error, Severity::warning, Severity::note}) {
    if (name == to_string(severity)) return severity;
  }
  return std::nullopt;
}

bool is_excluded_by(const Config& config, const std::string& path) {
  if (config.exclude.empty()) return false;
  const std::string relative = relative_to(folder_of(config.file), path);
  return !relative.starts_with("../") && is_excluded(relative, config.exclude);
}

bool is_enforced(const Finding& finding, bool has_baseline) {
  return has_baseline && (finding.name == baseline_rule || finding.name == invalid_file_rule);
}

void apply_levels(const Config& config, bool has_baseline, Summary& summary) {
  if (config.levels.empty()) return;
  std::vector<Entry> kept;
  for (Entry& entry : summary.findings) {
    const auto level = config.levels.find(entry.finding.rule);
    if (level == config.levels.end() || is_enforced(entry.finding, has_baseline)) {
      kept.push_back(std::move(entry));
    } else if (const std::optional<Severity> severity = level->second) {
      entry.finding.severity = *severity;
      kept.push_back(std::move(entry));
    } else {
      entry.ignore_reason = "the rule is off in " + config.file;
      summary.suppressed.push_back(std::move(entry));
    }
  }
  summary.findings = std::move(kept);
}

}  // namespace mayfly::linter
