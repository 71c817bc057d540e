#include "policy/load.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <stdexcept>

#include "base/files.hpp"
#include "base/text.hpp"
#include "policy/read.hpp"
#include "policy/wasi.hpp"

namespace mayfly {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_chain = 16;

// The list of files starts with `default`, which all the others extend.
std::map<std::string, PolicySpec> read_shipped() {
  std::map<std::string, PolicySpec> specs;
  for (const EmbeddedFile& file : shipped_policy_files()) {
    const std::string name = fs::path(file.name).stem();
    PolicySpec spec = name == "default" ? PolicySpec{} : specs.at("default");
    const auto root = yaml::parse(file.content);
    if (!root) throw std::logic_error("the shipped policy " + name + " is invalid");
    const auto problems = read_policy(**root, {.file = name, .at = {}, .shipped = true}, spec);
    if (!problems.empty()) throw std::logic_error("the shipped policy " + name + " is invalid");
    spec.name = name;
    specs[name] = std::move(spec);
  }
  return specs;
}

bool is_same_file(const fs::path& one, const fs::path& other) {
  std::error_code ignored;
  return fs::equivalent(one, other, ignored);
}

// The path is normalised, so that all findings in one file carry the same name. It stays as it is
// where that would change its meaning, which happens when ".." follows a symbolic link.
fs::path extended_path(const std::string& name, const std::string& extending_file) {
  const fs::path path = fs::path(extending_file).parent_path() / name;
  const fs::path normal = path.lexically_normal();
  return is_same_file(path, normal) ? normal : path;
}

// `chain` lists the files that have been visited by following `extends`.
ResolvedPolicy resolve(const yaml::Node& root, const std::string& file,
                       std::vector<fs::path>& chain);

// Loads the settings that a file's `extends` names. The caller sets a problem's position.
tl::expected<PolicySpec, Problem> inherit(const std::string& name, const std::string& file,
                                          std::vector<fs::path>& chain) {
  const auto problem = [&](const std::string& why, std::string fix) {
    return tl::unexpected(
        Problem{{}, fmt::format("cannot extend {}: {}", quote(name), why), std::move(fix)});
  };
  if (const PolicySpec* shipped = shipped_policy(name)) return *shipped;
  const fs::path path = extended_path(name, file);
  std::error_code ignored;
  if (!fs::is_regular_file(path, ignored)) {
    return problem("there is no such policy or file",
                   fmt::format("Name a shipped policy ({}), or a path relative to this file.",
                               join(shipped_policy_names())));
  }
  if (std::ranges::any_of(chain, [&](const fs::path& seen) { return is_same_file(seen, path); })) {
    return problem("the policies extend each other in a cycle", "Remove one 'extends'.");
  }
  if (chain.size() >= max_chain) {
    return problem(fmt::format("the chain is longer than {} files", max_chain),
                   "Merge some of them.");
  }
  const auto bytes = read_file(path, max_policy_size);
  if (!bytes) return problem(bytes.error().message, bytes.error().fix);
  const auto root = yaml::parse_stored(*bytes);
  if (!root) return problem(describe(name, root.error()), root.error().fix);
  ResolvedPolicy base = resolve(**root, path, chain);
  if (base.problems.empty()) return std::move(base.spec);
  return problem(describe(name, base.problems.front()), base.problems.front().fix);
}

ResolvedPolicy resolve(const yaml::Node& root, const std::string& file,
                       std::vector<fs::path>& chain) {
  chain.emplace_back(file);
  const yaml::Node* extends = yaml::find(root, "extends");
  const bool names_a_base = extends != nullptr && extends->kind == yaml::Node::Kind::scalar;

  // If the base cannot be loaded, `default` stands in, so that the file's other problems are found.
  ResolvedPolicy resolved{.spec = *shipped_policy("default"), .problems = {}};
  if (names_a_base) {
    auto base = inherit(extends->text, file, chain);
    if (base) {
      resolved.spec = std::move(*base);
    } else {
      resolved.problems.push_back({extends->at, base.error().message, base.error().fix});
    }
  }
  const Origin source{.file = file, .at = {}, .shipped = false};
  for (Problem& problem : read_policy(root, source, resolved.spec)) {
    resolved.problems.push_back(std::move(problem));
  }
  resolved.spec.name = fs::path(file).stem();
  return resolved;
}

}  // namespace

std::vector<std::string> shipped_policy_names() {
  std::vector<std::string> names;
  for (const EmbeddedFile& file : shipped_policy_files())
    names.push_back(fs::path(file.name).stem());
  return names;
}

const PolicySpec* shipped_policy(const std::string& name) {
  static const std::map<std::string, PolicySpec> specs = read_shipped();
  const auto found = specs.find(name);
  return found == specs.end() ? nullptr : &found->second;
}

ResolvedPolicy resolve_policy(const yaml::Node& root, const std::string& file) {
  std::vector<fs::path> chain;
  ResolvedPolicy resolved = resolve(root, file, chain);
  wasi::restrict_languages(resolved.spec);
  return resolved;
}

std::string describe(const std::string& file, const Problem& problem) {
  return fmt::format("{}:{}:{}: {}", printable(file), problem.at.line, problem.at.column,
                     problem.message);
}

}  // namespace mayfly
