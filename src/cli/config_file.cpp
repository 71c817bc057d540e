#include "cli/config_file.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <utility>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "policy/load.hpp"
#include "policy/yaml.hpp"

namespace mayfly::cli {
namespace {

using Kind = yaml::Node::Kind;
using Values = std::vector<std::string>;

std::string relocate_path(const std::string& folder, const std::string& path) {
  return path.empty() ? path : std::string(std::filesystem::path(folder) / path);
}

std::string relocate_policy(const std::string& folder, const std::string& policy) {
  return shipped_policy(policy) != nullptr ? policy : relocate_path(folder, policy);
}

std::string relocate_socket(const std::string& folder, const std::string& socket) {
  const std::size_t equals = socket.find('=');
  std::string path = socket.substr(0, equals);
  if (!path.starts_with("unix://")) path = relocate_path(folder, path);
  if (equals == std::string::npos) return path;
  return path + "=" + relocate_policy(folder, socket.substr(equals + 1));
}

// The errors of these functions lack the file's name.
tl::unexpected<Problem> bad_setting(const yaml::Node& node, std::string message, std::string fix) {
  return tl::unexpected(Problem{node.at, std::move(message), std::move(fix)});
}

// A key may have underscores in place of dashes, as a policy's keys do.
tl::expected<const Option*, Problem> find_option(const yaml::Node& key,
                                                 const std::vector<Option>& options) {
  std::string name = key.text;
  std::ranges::replace(name, '_', '-');
  Values names;
  for (const Option& option : options) {
    if (option.name == "--config") continue;
    names.push_back(option.name.substr(2));
    if (names.back() == name) return &option;
  }
  return bad_setting(
      key, "there is no setting " + quote(key.text),
      fmt::format("Did you mean '{}'? The keys are the flags of `mayfly serve --help`.",
                  nearest(name, names)));
}

tl::expected<Values, Problem> values_of(const yaml::Entry& entry, Option::Kind kind) {
  const yaml::Node& value = *entry.value;
  const std::string key = quote(entry.key->text);
  if (kind == Option::Kind::flag) {
    const std::string word = to_lower(value.text);
    if (word == "true" || word == "false") return Values{word};
    return bad_setting(*entry.key, key + " must be true or false", "Write one of those.");
  }
  if (kind == Option::Kind::one) {
    if (value.kind == Kind::scalar) return Values{value.text};
    return bad_setting(*entry.key, key + " must have one value",
                       "Give it one, or remove the key. Put an IPv6 address in quotes.");
  }
  Values values;
  if (value.kind == Kind::scalar) {
    // As on the command line, commas separate several values.
    for (const std::string_view part : split(value.text, ',')) values.emplace_back(trim(part));
    return values;
  }
  const auto is_scalar = [](const yaml::NodePtr& item) { return item->kind == Kind::scalar; };
  if (value.kind != Kind::list || !std::ranges::all_of(value.items, is_scalar)) {
    return bad_setting(*entry.key, key + " must have one value, or a list of them",
                       "Write it as [one, another], or remove the key.");
  }
  for (const yaml::NodePtr& item : value.items) values.push_back(item->text);
  return values;
}

void set_option(const Option& option, Values values, const std::string& folder) {
  if (option.kind == Option::Kind::flag && values.front() == "false") return;
  if (option.relocate) {
    for (std::string& value : values) value = option.relocate(folder, value);
  }
  option.set(values);
}

tl::expected<void, Problem> apply_entries(const yaml::Node& root, const std::string& path,
                                          const std::vector<Option>& options,
                                          const std::set<std::string>& already_set) {
  if (root.kind != Kind::map && root.kind != Kind::null) {
    return bad_setting(root, "this is no map of settings", "Write lines such as `pool: 8`.");
  }
  std::set<std::string> seen;
  for (const yaml::Entry& entry : root.entries) {
    const auto option = find_option(*entry.key, options);
    if (!option) return tl::unexpected(option.error());
    const std::string& name = (*option)->name;
    if (!seen.insert(name).second) {
      return bad_setting(*entry.key, quote(entry.key->text) + " is set twice", "Keep one of them.");
    }
    auto values = values_of(entry, (*option)->kind);
    if (!values) return tl::unexpected(values.error());
    if (already_set.contains(name)) {
      print_message(fmt::format("{} or its variable overrides the setting in {}", name, path));
      continue;
    }
    set_option(**option, std::move(*values), std::filesystem::path(path).parent_path());
  }
  return {};
}

}  // namespace

Expected<void> apply_config_file(const std::string& path, const std::vector<Option>& options,
                                 const std::set<std::string>& already_set) {
  const auto bytes = read_file(path, max_config_size);
  if (!bytes) return failure(bytes);
  const auto applied = yaml::parse_stored(*bytes).and_then(
      [&](const yaml::NodePtr& root) { return apply_entries(*root, path, options, already_set); });
  if (!applied) return fail("usage", describe(path, applied.error()), applied.error().fix);
  return {};
}

Option taking_paths(Option option) {
  option.relocate = relocate_path;
  return option;
}

Option taking_policies(Option option) {
  option.relocate = relocate_policy;
  return option;
}

Option taking_sockets(Option option) {
  option.relocate = relocate_socket;
  return option;
}

}  // namespace mayfly::cli
