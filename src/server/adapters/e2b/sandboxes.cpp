#include "server/adapters/e2b/sandboxes.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "base/crypto.hpp"
#include "base/text.hpp"

namespace mayfly::server::e2b {
namespace {

bool is_alive(const Sandbox& sandbox) {
  return sandbox.open->session.alive() && Clock::now() < sandbox.open->ends_at.load();
}

}  // namespace

void Sandboxes::add(const std::shared_ptr<Sandbox>& sandbox) {
  const std::lock_guard lock(mutex_);
  std::erase_if(all_, [](const auto& entry) { return !is_alive(*entry.second); });
  all_[sandbox->open->session.id()] = sandbox;
}

std::vector<std::shared_ptr<Sandbox>> Sandboxes::owned_by(const Key& key) {
  std::vector<std::shared_ptr<Sandbox>> owned;
  const std::lock_guard lock(mutex_);
  for (const auto& [id, sandbox] : all_) {
    if (sandbox->key.sha256 == key.sha256 && is_alive(*sandbox)) owned.push_back(sandbox);
  }
  std::ranges::sort(owned, std::greater(), [](const auto& sandbox) { return sandbox->started; });
  return owned;
}

Expected<std::shared_ptr<Sandbox>> Sandboxes::find(const std::string& id) {
  const std::lock_guard lock(mutex_);
  const auto found = all_.find(id);
  if (found != all_.end() && is_alive(*found->second)) return found->second;
  return fail("session_ended", "the sandbox was not found: it has ended, or is another key's", "");
}

Request request_in(const Sandbox& sandbox, Fields env) {
  return {.env = std::move(env), .network = sandbox.network};
}

std::string resolved(const std::string& path) {
  const std::string rest = path == "~" ? "" : path.substr(path.starts_with("~/") ? 2 : 0);
  std::string plain = (std::filesystem::path(home) / rest).lexically_normal();
  if (plain.size() > 1 && plain.ends_with('/')) plain.pop_back();
  return plain;
}

std::string script_in(const std::string& directory, const std::string& script) {
  std::string quoted;
  for (const char letter : directory) quoted += letter == '\'' ? "'\\''" : std::string(1, letter);
  // On the script's first line, so that line numbers hold.
  return fmt::format("cd '{}' || exit; {}", quoted, script);
}

Failure unsupported(const std::string& what) {
  return fail("unsupported", "mayfly does not support " + what, "");
}

Expected<void> check_user(const Exchange& exchange) {
  const std::string header = exchange.header("authorization");
  std::string user = header.starts_with("Basic ") ? from_base64(header.substr(6)).value_or("?")
                                                  : field(exchange.query, "username");
  if (user.ends_with(':')) user.pop_back();
  if (user.empty() || user == "user") return {};
  return unsupported(
      fmt::format("the user {}: everything runs as the policy's one user", quote(user)));
}

}  // namespace mayfly::server::e2b
