#include "policy/read.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "policy/field.hpp"
#include "policy/runtime_traits.hpp"
#include "policy/scan_rules.hpp"

namespace mayfly {
namespace {

using Text = std::optional<std::string>;
using namespace std::chrono_literals;

// A parser for words of at most 255 characters: a letter or digit, then those or the extra ones.
auto word_of(std::string_view extra) {
  return [extra](const std::string& text) {
    const bool good = text.size() < 256 && is_word(text, extra) && is_word(text.substr(0, 1), "_");
    return good ? Text(text) : std::nullopt;
  };
}

auto one_of(const std::vector<std::string>& words) {
  return [&words](const std::string& text) {
    return std::ranges::find(words, text) != words.end() ? Text(text) : std::nullopt;
  };
}

// Linux takes no longer argument or variable.
Text argument(const std::string& text) {
  return text.size() <= 64 * kib ? Text(text) : std::nullopt;
}

std::optional<User> parse_user(const std::string& text) {
  if (text == "nobody") return User{};
  if (text == "root") return User{0, 0};
  const auto parts = split(text, ':');
  const auto uid = parse_whole(parts.front());
  const auto gid = parse_whole(parts.back());
  if (parts.size() > 2 || !uid || !gid || std::max(*uid, *gid) > INT32_MAX) return std::nullopt;
  return User{static_cast<std::uint32_t>(*uid), static_cast<std::uint32_t>(*gid)};
}

Text parse_capability(const std::string& text) {
  const std::string name = to_upper(text);
  return one_of(capability_names())(name.starts_with("CAP_") ? name.substr(4) : name);
}

Text parse_own_kernel(const std::string& text) {
  const bool known_to_share = traits_of(text).shares_kernel() || traits_of(text).runs_modules();
  return known_to_share ? std::nullopt : word_of("._-")(text);
}

std::optional<ScanMode> parse_scan_mode(const std::string& text) {
  for (const ScanMode mode : {ScanMode::off, ScanMode::warn, ScanMode::reject}) {
    if (to_lower(text) == to_string(mode)) return mode;
  }
  return std::nullopt;
}

// By id or name; the name is kept.
Text parse_scan_rule(const std::string& text) {
  const auto* found = std::ranges::find_if(
      scan_rule::all, [&](const ScanRule& rule) { return text == rule.id || text == rule.name; });
  return found == scan_rule::all.end() ? std::nullopt : Text(found->name);
}

std::string scan_rule_names() {
  std::vector<std::string> names;
  names.reserve(scan_rule::all.size());
  for (const ScanRule& rule : scan_rule::all) names.emplace_back(rule.name);
  return join(names);
}

void read_count(const Field& field, std::int64_t& target) {
  field.read(target, "a whole number from 1 to 65536", [](const std::string& text) {
    const auto count = parse_whole(text);
    return count >= 1 && count <= 65536 ? count : std::nullopt;
  });
}

void read_network(const Field& field, Network& network) {
  field.read_keys({
      {"allow",
       [&](auto& value) {
         value.read_list(network.allow,
                         "a host such as example.org, *.example.org or 127.0.0.1:8080",
                         parse_host_rule);
       }},
      {"connections", [&](auto& value) { read_count(value, network.connections); }},
      {"bytes", [&](auto& value) { value.read_size(network.bytes, {kib}, {1024 * gib}); }},
  });
}

void read_limits(const Field& field, Limits& limits) {
  const auto cpus = [](const std::string& text) {
    const auto nano = parse_scaled(text, nano_per_cpu);
    return nano >= nano_per_cpu / 100 && nano <= 1024 * nano_per_cpu ? nano : std::nullopt;
  };

  field.read_keys({
      {"timeout", [&](auto& value) { value.read_duration(limits.timeout, 300s); }},
      {"compile_timeout", [&](auto& value) { value.read_duration(limits.compile_timeout, 300s); }},
      // Docker takes no less.
      {"memory", [&](auto& value) { value.read_size(limits.memory, {6 * mib}, {1024 * gib}); }},
      {"cpus",
       [&](auto& value) { value.read(limits.nano_cpus, "a number from 0.01 to 1024", cpus); }},
      {"processes", [&](auto& value) { read_count(value, limits.processes); }},
      {"output", [&](auto& value) { value.read_size(limits.output, {1}, {gib}); }},
      {"files", [&](auto& value) { value.read_size(limits.files, {0}, {gib}); }},
  });
}

void read_filesystem(const Field& field, Filesystem& filesystem) {
  // To the kernel, a tmpfs of size 0 has no limit.
  const auto tmpfs = [](Bytes& target) {
    return [&target](const Field& value) { value.read_size(target, {4 * kib}, {1024 * gib}); };
  };
  field.read_keys({
      {"read_only", [&](auto& value) { value.read_bool(filesystem.read_only); }},
      {"workspace", tmpfs(filesystem.workspace)},
      {"tmp", tmpfs(filesystem.tmp)},
      {"shm", tmpfs(filesystem.shm)},
  });
}

void read_variable(const Field& field, Environment& env) {
  if (!is_variable_name(field.key())) {
    return field.complain_of_key("this is not a variable's name",
                                 "Use letters, digits and _, and no digit first.");
  }
  if (field.is_null()) {
    env.erase(field.key());
  } else if (std::string value; field.read(value, "text of at most 64KiB, or null", argument)) {
    env[field.key()] = value;
  }
}

void read_language(const Field& field, std::map<std::string, Language>& languages) {
  const std::string& name = field.key();
  if (name.size() > 32 || !is_word(name, "_+#.-") || name != to_lower(name)) {
    return field.complain_of_key(fmt::format("{} is not a language's name", quote(name)),
                                 "Use at most 32 lower-case letters, digits and _ + # . -");
  }
  if (field.is_null()) {
    languages.erase(name);
    return;
  }
  Language& language = languages[name];
  const auto words = [](std::vector<std::string>& target, const char* expected, auto parse) {
    return [=, &target](const Field& value) { value.read_list(target, expected, parse); };
  };
  field.read_keys({
      {"image",
       [&](auto& value) {
         value.read_list(language.images, "an image's name, such as python:3.12-slim",
                         word_of("._-/:@"), true);
       }},
      {"file",
       [&](auto& value) {
         value.read(language.file, "a file's name, such as main.py", word_of("._-"));
       }},
      {"compile", words(language.compile, "text of at most 64KiB", argument)},
      {"run", words(language.run, "text of at most 64KiB", argument)},
      {"preload", words(language.preload, "a module's name", word_of("._"))},
      {"packages",
       words(language.packages, "a package, such as numpy==2.1.3", word_of("._-+=<>~!*:@/[], "))},
  });
  for (const auto& [key, missing] : {std::pair{"image", language.images.empty()},
                                     {"file", language.file.empty()},
                                     {"run", language.run.empty()}}) {
    if (!missing) continue;
    field.complain_of_key(fmt::format("languages.{} has no '{}'", name, key),
                          "Give a language an image, a file and a run command.");
  }
}

}  // namespace

const std::vector<std::string>& waivable_limits() {
  static const std::vector<std::string> names{"memory", "swap", "cpus", "processes"};
  return names;
}

std::vector<Problem> read_policy(const yaml::Node& root, const Origin& source, PolicySpec& spec) {
  Field::Context context{source, spec.origins, {}};
  const Field policy(context, root, "");
  const auto version = [](const Field& value) {
    std::string text;
    value.read(text, "1, the only version that this mayfly reads",
               [](const std::string& found) { return found == "1" ? Text(found) : std::nullopt; });
  };

  policy.read_keys({
      {"version", version},
      {"extends",
       [](auto& value) {
         std::string name;
         value.read(name, "a shipped policy's name, or a path", argument);
       }},
      {"runtime",
       [&](auto& value) {
         value.read_list(spec.runtimes, "a runtime's name, such as runsc", word_of("._-"), true);
         if (spec.runtimes.size() > 1 && std::ranges::count(spec.runtimes, "wasm") > 0) {
           value.complain_of_key("wasm has languages of its own, so it is no fallback and has none",
                                 "Give it a policy of its own, with `runtime: wasm`.");
         }
       }},
      {"own_kernel",
       [&](auto& value) {
         value.read_list(spec.own_kernel,
                         "a runtime that gives the guest a kernel of its own, such as kata",
                         parse_own_kernel);
       }},
      {"user",
       [&](auto& value) { value.read(spec.user, "nobody, root or UID[:GID]", parse_user); }},
      {"limits", [&](auto& value) { read_limits(value, spec.limits); }},
      {"filesystem", [&](auto& value) { read_filesystem(value, spec.filesystem); }},
      {"capabilities",
       [&](auto& value) {
         value.read_list(spec.capabilities, "one capability, such as NET_BIND_SERVICE",
                         parse_capability);
       }},
      {"network", [&](auto& value) { read_network(value, spec.network); }},
      {"env",
       [&](auto& value) {
         value.read_entries([&](auto& entry) { read_variable(entry, spec.env); });
       }},
      {"scan", [&](auto& value) { value.read(spec.scan, "off, warn or reject", parse_scan_mode); }},
      {"scan_allow",
       [&](auto& value) {
         value.read_list(spec.scan_allow, "a scan rule: " + scan_rule_names(), parse_scan_rule);
       }},
      {"waive",
       [&](auto& value) {
         value.read_list(spec.waive, "one of " + join(waivable_limits()),
                         one_of(waivable_limits()));
       }},
      {"languages",
       [&](auto& value) {
         value.read_entries([&](auto& entry) { read_language(entry, spec.languages); });
       }},
  });
  if (root.kind == yaml::Node::Kind::null) {
    return {{{}, "the policy is empty", "Start it with 'version: 1'."}};
  }
  if (root.kind == yaml::Node::Kind::map && yaml::find(root, "version") == nullptr) {
    context.problems.push_back(
        {root.at, "the policy has no 'version'", "Start it with 'version: 1'."});
  }
  return std::move(context.problems);
}

}  // namespace mayfly
