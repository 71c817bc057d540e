#include "mayfly/policy.hpp"

#include <fmt/core.h>

#include <filesystem>

#include "base/crypto.hpp"
#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "policy/load.hpp"

namespace mayfly {
namespace {

// The policy's hash is taken over this form. The audit log records that hash, so the form of an
// existing setting must not change.
Json canonical_form(const PolicySpec& spec) {
  const Limits& limits = spec.limits;
  const Filesystem& filesystem = spec.filesystem;
  Json form{
      {"runtime", spec.runtimes},
      {"user", {spec.user.uid, spec.user.gid}},
      {"limits",
       {limits.timeout.count(), limits.compile_timeout.count(), limits.memory.count,
        limits.nano_cpus, limits.processes, limits.output.count, limits.files.count}},
      {"filesystem",
       {filesystem.read_only, filesystem.workspace.count, filesystem.tmp.count,
        filesystem.shm.count}},
      {"capabilities", spec.capabilities},
      {"network", {spec.network.connections, spec.network.bytes.count}},
      {"env", spec.env},
      {"scan", to_string(spec.scan)},
      {"scan_allow", spec.scan_allow},
      {"waive", spec.waive},
  };
  if (limits.stack) form["stack"] = limits.stack->count;
  if (!spec.own_kernel.empty()) form["own_kernel"] = spec.own_kernel;
  for (const auto& [path, size] : filesystem.scratch) form["scratch"][path] = size.count;
  if (!spec.docker.images.empty()) form["docker_images"] = spec.docker.images;
  if (!spec.docker.folders.empty()) form["docker_folders"] = spec.docker.folders;
  for (const HostRule& rule : spec.network.allow) form["allow"].push_back(to_string(rule));
  for (const auto& [name, language] : spec.languages) {
    form["languages"][name] = Json::array({language.images, language.file, language.compile,
                                           language.run, language.preload, language.packages});
    if (language.checkpoint) form["checkpoint"].push_back(name);
  }
  return form;
}

Expected<PolicySpec> read_text(std::string_view bytes, const std::string& file) {
  const auto root = yaml::parse_stored(bytes);
  if (!root) return fail("invalid_policy", describe(file, root.error()), root.error().fix);
  ResolvedPolicy resolved = resolve_policy(**root, file);
  if (resolved.problems.empty()) return std::move(resolved.spec);
  const Problem& first = resolved.problems.front();
  std::string message = describe(file, first);
  const std::size_t others = resolved.problems.size() - 1;
  if (others > 0) message += fmt::format(" (and {} more)", others);
  return fail("invalid_policy", message, first.fix);
}

}  // namespace

Policy::Policy() : Policy(*shipped_policy("default")) {}

Policy::Policy(PolicySpec spec)
    : spec_(std::make_shared<const PolicySpec>(std::move(spec))),
      hash_("sha256:" + sha256(canonical_form(*spec_).dump())) {}

Expected<Policy> Policy::load(const std::string& name_or_path) {
  if (const PolicySpec* shipped = shipped_policy(name_or_path)) return Policy(*shipped);
  const auto bytes = read_file(name_or_path, max_policy_size);
  if (!bytes) {
    return fail("invalid_policy", "policy: " + bytes.error().message,
                fmt::format("Name a shipped policy ({}) or a YAML file of at most {}.",
                            join(shipped_policy_names()), format_size(max_policy_size)));
  }
  auto spec = read_text(*bytes, name_or_path);
  if (!spec) return failure(spec);
  return Policy(std::move(*spec));
}

Expected<Policy> Policy::parse(std::string_view yaml, const std::string& name) {
  if (std::ssize(yaml) > max_policy_size.count) {
    return fail("invalid_policy", "the policy is larger than " + format_size(max_policy_size),
                "Make it smaller.");
  }
  auto spec = read_text(yaml, std::filesystem::path(name).filename());
  if (!spec) return failure(spec);
  spec->name = name;
  return Policy(std::move(*spec));
}

const std::string& Policy::name() const { return spec_->name; }
const std::string& Policy::hash() const { return hash_; }
std::chrono::milliseconds Policy::timeout() const { return spec_->limits.timeout; }
std::chrono::milliseconds Policy::compile_timeout() const { return spec_->limits.compile_timeout; }
std::int64_t Policy::memory_bytes() const { return spec_->limits.memory.count; }
double Policy::cpus() const { return static_cast<double>(spec_->limits.nano_cpus) / nano_per_cpu; }
std::int64_t Policy::output_bytes() const { return spec_->limits.output.count; }
std::int64_t Policy::workspace_bytes() const { return spec_->filesystem.workspace.count; }

std::int64_t Policy::max_result_bytes() const {
  return 2 * spec_->limits.output.count + spec_->limits.files.count + max_bundles_size.count;
}

std::vector<std::string> Policy::languages() const {
  std::vector<std::string> names;
  for (const auto& entry : spec_->languages) names.push_back(entry.first);
  return names;
}

std::vector<std::string> Policy::packages(const std::string& language) const {
  const auto found = spec_->languages.find(language);
  if (found == spec_->languages.end()) return {};
  return found->second.packages;
}

std::vector<std::string> Policy::allowed_hosts() const {
  std::vector<std::string> hosts;
  for (const HostRule& rule : spec_->network.allow) hosts.push_back(to_string(rule));
  return hosts;
}

bool Policy::scan_rejects() const { return spec_->scan == ScanMode::reject; }

const PolicySpec& spec_of(const Policy& policy) { return *policy.spec_; }

Policy policy_from(PolicySpec spec) { return Policy(std::move(spec)); }

}  // namespace mayfly
