#include "policy/load.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <stdexcept>

#include "base/files.hpp"
#include "base/text.hpp"
#include "policy/read.hpp"

namespace mayfly {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_chain = 16;

// `default` comes first in the list, and the others extend it.
std::map<std::string, PolicySpec> read_shipped() {
  std::map<std::string, PolicySpec> specs;
  for (const EmbeddedFile& file : shipped_policy_files()) {
    const std::string name = fs::path(file.name).stem();
    PolicySpec spec = name == "default" ? PolicySpec{} : specs.at("default");
    const auto root = yaml::parse(file.content);
    if (!root || !read_policy(**root, {name, {}, true}, spec).empty()) {
      throw std::logic_error("the shipped policy " + name + " is invalid");
    }
    spec.name = name;
    specs[name] = std::move(spec);
  }
  return specs;
}

ResolvedPolicy resolve(const yaml::Node& root, const std::string& file,
                       std::vector<fs::path>& chain);

// The settings that a file's `extends` names. A problem's position is left for the caller to set.
tl::expected<PolicySpec, Problem> inherit(const std::string& name, const std::string& file,
                                          std::vector<fs::path>& chain) {
  const auto problem = [&](const std::string& why, std::string fix) {
    return tl::unexpected(
        Problem{{}, fmt::format("cannot extend {}: {}", quote(name), why), std::move(fix)});
  };
  if (const PolicySpec* shipped = shipped_policy(name)) return *shipped;
  fs::path path = fs::path(file).parent_path() / name;
  // One spelling, so that findings in it have one file; but ".." after a link is not lexical.
  if (std::error_code ignored; fs::equivalent(path, path.lexically_normal(), ignored))
    path = path.lexically_normal();
  std::error_code ignored;
  if (!fs::is_regular_file(path, ignored)) {
    return problem("there is no such policy or file",
                   fmt::format("Name a shipped policy ({}), or a path relative to this file.",
                               join(shipped_policy_names())));
  }
  if (std::ranges::any_of(chain, [&](auto& seen) { return fs::equivalent(seen, path, ignored); })) {
    return problem("the policies extend each other in a cycle", "Remove one 'extends'.");
  }
  if (chain.size() >= max_chain) {
    return problem(fmt::format("the chain is longer than {} files", max_chain),
                   "Merge some of them.");
  }
  const auto bytes = read_file(path, max_policy_size);
  if (!bytes) return problem(bytes.error().message, bytes.error().fix);
  const auto root = yaml::parse_stored(*bytes);
  if (!root) return problem(describe(path, root.error()), root.error().fix);
  ResolvedPolicy base = resolve(**root, path, chain);
  if (base.problems.empty()) return std::move(base.spec);
  return problem(describe(path, base.problems.front()), base.problems.front().fix);
}

ResolvedPolicy resolve(const yaml::Node& root, const std::string& file,
                       std::vector<fs::path>& chain) {
  chain.emplace_back(file);
  const yaml::Node* extends = yaml::find(root, "extends");
  const bool named = extends != nullptr && extends->kind == yaml::Node::Kind::scalar;
  auto base = inherit(named ? extends->text : "default", file, chain);
  ResolvedPolicy resolved{base ? std::move(*base) : PolicySpec(*shipped_policy("default")), {}};
  resolved.problems = read_policy(root, {file, {}, false}, resolved.spec);
  if (!base && named) {
    resolved.problems.insert(resolved.problems.begin(),
                             {extends->at, base.error().message, base.error().fix});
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
  return resolve(root, file, chain);
}

std::string describe(const std::string& file, const Problem& problem) {
  return fmt::format("{}:{}:{}: {}", printable(file), problem.at.line, problem.at.column,
                     problem.message);
}

}  // namespace mayfly
