#include "policy/read.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "base/text.hpp"
#include "policy/field.hpp"
#include "policy/image_names.hpp"
#include "policy/runtime_traits.hpp"
#include "policy/scan_rules.hpp"
#include "policy/scratch_paths.hpp"

namespace mayfly {
namespace {

using MaybeText = std::optional<std::string>;
using namespace std::chrono_literals;

constexpr std::size_t max_word_size = 255;
constexpr std::size_t max_language_name_size = 32;
// Linux limits the size of each argument and each variable.
constexpr std::size_t max_argument_size = 64 * kib;
constexpr std::size_t max_host_path_size = 4095;
constexpr std::int64_t max_count = 65536;
constexpr std::chrono::seconds max_timeout = 300s;
constexpr Bytes max_size{1024 * gib};
// Docker accepts no smaller memory limit.
constexpr Bytes min_memory{6 * mib};
// A program's arguments and variables may fill only a quarter of its stack.
constexpr Bytes min_stack{mib};
// The kernel takes a tmpfs of size 0 to have no limit.
constexpr Bytes min_tmpfs_size{4 * kib};

// Makes a parser for a word of letters, digits and the extra characters. The first character must
// be a letter, a digit or "_".
auto word_parser(std::string_view extra) {
  return [extra](const std::string& text) -> MaybeText {
    if (text.size() > max_word_size || !is_word(text, extra)) return std::nullopt;
    if (!is_word(text.substr(0, 1), "_")) return std::nullopt;
    return text;
  };
}

MaybeText parse_choice(const std::string& text, const std::vector<std::string>& choices) {
  if (std::ranges::find(choices, text) == choices.end()) return std::nullopt;
  return text;
}

MaybeText parse_argument(const std::string& text) {
  if (text.size() > max_argument_size) return std::nullopt;
  return text;
}

MaybeText parse_version(const std::string& text) { return parse_choice(text, {"1"}); }

MaybeText parse_waiver(const std::string& text) { return parse_choice(text, waivable_limits()); }

std::optional<std::int64_t> parse_count(const std::string& text) {
  const auto count = parse_whole(text);
  if (!count || *count < 1 || *count > max_count) return std::nullopt;
  return count;
}

std::optional<std::int64_t> parse_nano_cpus(const std::string& text) {
  const auto nano = parse_scaled(text, nano_per_cpu);
  if (!nano || *nano < nano_per_cpu / 100 || *nano > 1024 * nano_per_cpu) return std::nullopt;
  return nano;
}

std::optional<User> parse_user(const std::string& text) {
  if (text == "nobody") return User{};
  if (text == "root") return User{.uid = 0, .gid = 0};
  // A lone number is both the user and the group.
  const auto parts = split(text, ':');
  const auto uid = parse_whole(parts.front());
  const auto gid = parse_whole(parts.back());
  if (parts.size() > 2 || !uid || !gid || std::max(*uid, *gid) > INT32_MAX) return std::nullopt;
  return User{static_cast<std::uint32_t>(*uid), static_cast<std::uint32_t>(*gid)};
}

MaybeText parse_capability(const std::string& text) {
  return parse_choice(normalize_capability(text), capability_names());
}

MaybeText parse_runtime(const std::string& text) { return word_parser("._-")(text); }

MaybeText parse_own_kernel(const std::string& text) {
  const bool known_to_share = traits_of(text).shares_kernel() || traits_of(text).runs_modules();
  if (known_to_share) return std::nullopt;
  return parse_runtime(text);
}

std::optional<ScanMode> parse_scan_mode(const std::string& text) {
  for (const ScanMode mode : {ScanMode::off, ScanMode::warn, ScanMode::reject}) {
    if (to_lower(text) == to_string(mode)) return mode;
  }
  return std::nullopt;
}

// Accepts a rule's id or its name, and returns the name.
MaybeText parse_scan_rule(const std::string& text) {
  for (const ScanRule& rule : scan_rule::all) {
    if (text == rule.id || text == rule.name) return std::string(rule.name);
  }
  return std::nullopt;
}

MaybeText parse_image_pattern(const std::string& text) {
  if (!is_image_pattern(text)) return std::nullopt;
  return text;
}

// Returns the path without doubled or final slashes. What ".." means depends on the host's links.
MaybeText parse_host_folder(const std::string& text) {
  if (!text.starts_with('/') || text.size() > max_host_path_size) return std::nullopt;
  if (printable(text, max_host_path_size) != text || contains(text + "/", "/../"))
    return std::nullopt;
  // A pattern would silently match nothing.
  if (contains(text, "*")) return std::nullopt;
  std::string path = std::filesystem::path(text).lexically_normal();
  while (path.size() > 1 && path.ends_with('/')) path.pop_back();
  return path;
}

std::string scan_rule_names() {
  std::vector<std::string> names;
  names.reserve(scan_rule::all.size());
  for (const ScanRule& rule : scan_rule::all) names.emplace_back(rule.name);
  return join(names);
}

void read_count(const Field& field, std::int64_t& target) {
  field.read(target, fmt::format("a whole number from 1 to {}", max_count), parse_count);
}

void read_network(const Field& field, Network& network) {
  field.read_keys({
      {"allow",
       [&](const Field& value) {
         value.read_list(network.allow,
                         "a host such as example.org, *.example.org or 127.0.0.1:8080",
                         parse_host_rule);
       }},
      {"connections", [&](const Field& value) { read_count(value, network.connections); }},
      {"bytes", [&](const Field& value) { value.read_size(network.bytes, {kib}, max_size); }},
  });
}

void read_stack(const Field& field, std::optional<Bytes>& stack) {
  // The outer value is absent for a mistake, and the inner one for "auto".
  const auto parse = [](const std::string& text) -> std::optional<std::optional<Bytes>> {
    if (text == "auto") return std::make_optional(std::optional<Bytes>());
    const std::optional<Bytes> size = parse_size(text);
    if (!size || *size < min_stack || *size > max_stack) return std::nullopt;
    return std::make_optional(size);
  };
  const std::string sizes = fmt::format("{} to {}", format_size(min_stack), format_size(max_stack));
  field.read(stack, "auto, or a size from " + sizes, parse);
}

void read_limits(const Field& field, Limits& limits) {
  field.read_keys({
      {"timeout", [&](const Field& value) { value.read_duration(limits.timeout, max_timeout); }},
      {"compile_timeout",
       [&](const Field& value) { value.read_duration(limits.compile_timeout, max_timeout); }},
      {"memory", [&](const Field& value) { value.read_size(limits.memory, min_memory, max_size); }},
      {"cpus",
       [&](const Field& value) {
         value.read(limits.nano_cpus, "a number from 0.01 to 1024", parse_nano_cpus);
       }},
      {"processes", [&](const Field& value) { read_count(value, limits.processes); }},
      {"output", [&](const Field& value) { value.read_size(limits.output, {1}, {gib}); }},
      {"files", [&](const Field& value) { value.read_size(limits.files, {0}, {gib}); }},
      {"stack", [&](const Field& value) { read_stack(value, limits.stack); }},
  });
}

void read_scratch_folder(const Field& field, std::map<std::string, Bytes>& scratch) {
  const std::string& path = field.key();
  if (is_one_of(path, "/workspace /home/user /tmp /dev/shm")) {
    field.report_at_key(
        fmt::format("{} is a scratch folder already", path),
        "Set its size with filesystem.workspace, filesystem.tmp or filesystem.shm.");
    return;
  }
  if (const auto problem = scratch_path_problem(path)) {
    field.report_at_key(fmt::format("{} cannot be a scratch folder: {}", quote(path), *problem),
                        "Write a path such as /sandbox.");
    return;
  }
  if (field.is_null()) {
    scratch.erase(path);
    return;
  }
  Bytes size;
  field.read_size(size, min_tmpfs_size, max_size);
  if (size.count > 0) scratch[path] = size;
}

void read_scratch(const Field& field, std::map<std::string, Bytes>& scratch) {
  field.read_entries([&](const Field& entry) { read_scratch_folder(entry, scratch); });
  if (scratch.size() <= max_extra_scratch_folders) return;
  field.report_at_key(
      fmt::format("filesystem.scratch has {} folders, counting the inherited ones", scratch.size()),
      fmt::format("List at most {}. Set an inherited one to null to remove it.",
                  max_extra_scratch_folders));
}

void read_docker(const Field& field, DockerSocket& docker) {
  field.read_keys({
      {"images",
       [&](const Field& value) {
         value.read_list(docker.images,
                         "an image's name such as python:3.*-slim, with * only in its path or tag",
                         parse_image_pattern);
       }},
      {"folders",
       [&](const Field& value) {
         value.read_list(docker.folders, "an absolute path such as /srv/work, without .. or *",
                         parse_host_folder);
       }},
  });
}

void read_filesystem(const Field& field, Filesystem& filesystem) {
  const auto read_tmpfs = [](const Field& value, Bytes& target) {
    value.read_size(target, min_tmpfs_size, max_size);
  };
  field.read_keys({
      {"read_only", [&](const Field& value) { value.read_bool(filesystem.read_only); }},
      {"workspace", [&](const Field& value) { read_tmpfs(value, filesystem.workspace); }},
      {"tmp", [&](const Field& value) { read_tmpfs(value, filesystem.tmp); }},
      {"shm", [&](const Field& value) { read_tmpfs(value, filesystem.shm); }},
      {"scratch", [&](const Field& value) { read_scratch(value, filesystem.scratch); }},
  });
}

void read_variable(const Field& field, Environment& env) {
  if (!is_variable_name(field.key())) {
    field.report_at_key("this is not a variable's name",
                        "Use letters, digits and _, and no digit first.");
    return;
  }
  if (field.is_null()) {
    env.erase(field.key());
    return;
  }
  std::string value;
  const bool is_valid = field.read(value, "text of at most 64KiB, or null", parse_argument);
  if (is_valid) env[field.key()] = value;
}

void read_command(const Field& field, std::vector<std::string>& command) {
  field.read_list(command, "text of at most 64KiB", parse_argument);
}

void read_language(const Field& field, std::map<std::string, Language>& languages) {
  const std::string& name = field.key();
  if (name.size() > max_language_name_size || !is_word(name, "_+#.-") || name != to_lower(name)) {
    field.report_at_key(fmt::format("{} is not a language's name", quote(name)),
                        "Use at most 32 lower-case letters, digits and _ + # . -");
    return;
  }
  if (field.is_null()) {
    languages.erase(name);
    return;
  }
  Language& language = languages[name];
  field.read_keys({
      {"image",
       [&](const Field& value) {
         value.read_one_or_more(language.images, "an image's name, such as python:3.12-slim",
                                word_parser("._-/:@"));
       }},
      {"file",
       [&](const Field& value) {
         value.read(language.file, "a file's name, such as main.py", word_parser("._-"));
       }},
      {"compile", [&](const Field& value) { read_command(value, language.compile); }},
      {"run", [&](const Field& value) { read_command(value, language.run); }},
      {"preload",
       [&](const Field& value) {
         value.read_list(language.preload, "a module's name", word_parser("._"));
       }},
      {"checkpoint", [&](const Field& value) { value.read_bool(language.checkpoint); }},
      {"packages",
       [&](const Field& value) {
         value.read_list(language.packages, "a package, such as numpy==2.1.3",
                         word_parser("._-+=<>~!*:@/[], "));
       }},
  });

  const auto report_missing = [&](const char* key) {
    field.report_at_key(fmt::format("languages.{} has no '{}'", name, key),
                        "Give a language an image, a file and a run command.");
  };
  if (language.images.empty()) report_missing("image");
  if (language.file.empty()) report_missing("file");
  if (language.run.empty()) report_missing("run");
}

void read_runtimes(const Field& field, std::vector<std::string>& runtimes) {
  field.read_one_or_more(runtimes, "a runtime's name, such as runsc", parse_runtime);
  if (runtimes.size() > 1 && std::ranges::count(runtimes, "wasm") > 0) {
    field.report_at_key("wasm has languages of its own, so it is no fallback and has none",
                        "Give it a policy of its own, with `runtime: wasm`.");
  }
}

void check_version(const Field& field) {
  std::string unused;
  field.read(unused, "1, the only version that this mayfly reads", parse_version);
}

// resolve_policy has followed `extends` already, so only the value's form is left to check.
void check_extends(const Field& field) {
  std::string unused;
  field.read(unused, "a shipped policy's name, or a path", parse_argument);
}

}  // namespace

const std::vector<std::string>& waivable_limits() {
  static const std::vector<std::string> names{"memory", "swap", "cpus", "processes"};
  return names;
}

std::vector<Problem> read_policy(const yaml::Node& root, const Origin& source, PolicySpec& spec) {
  if (root.kind == yaml::Node::Kind::null) {
    return {Problem{Position{}, "the policy is empty", "Start it with 'version: 1'."}};
  }
  Field::Context context{.source = source, .origins = spec.origins, .problems = {}};
  const Field policy(context, root, /*path=*/"");
  policy.read_keys({
      {"version", check_version},
      {"extends", check_extends},
      {"runtime", [&](const Field& value) { read_runtimes(value, spec.runtimes); }},
      {"own_kernel",
       [&](const Field& value) {
         value.read_list(spec.own_kernel,
                         "a runtime that gives the guest a kernel of its own, such as kata",
                         parse_own_kernel);
       }},
      {"user",
       [&](const Field& value) { value.read(spec.user, "nobody, root or UID[:GID]", parse_user); }},
      {"limits", [&](const Field& value) { read_limits(value, spec.limits); }},
      {"filesystem", [&](const Field& value) { read_filesystem(value, spec.filesystem); }},
      {"capabilities",
       [&](const Field& value) {
         value.read_list(spec.capabilities, "one capability, such as NET_BIND_SERVICE",
                         parse_capability);
       }},
      {"network", [&](const Field& value) { read_network(value, spec.network); }},
      {"docker", [&](const Field& value) { read_docker(value, spec.docker); }},
      {"env",
       [&](const Field& value) {
         value.read_entries([&](const Field& entry) { read_variable(entry, spec.env); });
       }},
      {"scan",
       [&](const Field& value) { value.read(spec.scan, "off, warn or reject", parse_scan_mode); }},
      {"scan_allow",
       [&](const Field& value) {
         value.read_list(spec.scan_allow, "a scan rule: " + scan_rule_names(), parse_scan_rule);
       }},
      {"waive",
       [&](const Field& value) {
         value.read_list(spec.waive, "one of " + join(waivable_limits()), parse_waiver);
       }},
      {"languages",
       [&](const Field& value) {
         value.read_entries([&](const Field& entry) { read_language(entry, spec.languages); });
       }},
  });
  if (root.kind == yaml::Node::Kind::map && yaml::find(root, "version") == nullptr) {
    context.problems.push_back(
        {root.at, "the policy has no 'version'", "Start it with 'version: 1'."});
  }
  return std::move(context.problems);
}

}  // namespace mayfly
