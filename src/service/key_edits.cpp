#include "service/key_edits.hpp"

#include <algorithm>

#include "base/crypto.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "service/key_file.hpp"

namespace mayfly::service {
namespace {

std::string new_secret() {
  constexpr std::size_t secret_bytes = 32;
  return "mayfly_" + random_hex(secret_bytes);
}

bool is_policy_name(const std::string& name) {
  const bool is_path = contains(name, "/") || name.ends_with(".yaml") || name.ends_with(".yml");
  return !name.empty() && is_utf8(name) && !is_path;
}

Expected<void> check_new_key(const std::string& name, const NewKey& settings) {
  if (!is_key_name(name)) {
    return fail("usage", quote(name) + " is not a key's name",
                "Use at most 64 letters, digits and . _ - @");
  }
  for (const std::string& policy : settings.policies) {
    if (!is_policy_name(policy)) {
      return fail("usage", quote(policy) + " is not a policy's name",
                  "Give the file's stem: 'strict' for policies/strict.yaml.");
    }
  }
  if (settings.is_for_metrics && !settings.policies.empty()) {
    return fail("usage", "a key for metrics runs no code, so it can have no policy",
                "Give either --metrics or --policy.");
  }
  return {};
}

StoredKeys::iterator find_named(StoredKeys& keys, const std::string& name) {
  return std::ranges::find_if(keys,
                              [&](const StoredKey& stored) { return stored.key.name == name; });
}

Failure no_such_key(const std::string& name) {
  return fail("usage", "there is no key named " + quote(name), "See `mayfly keys list`.");
}

void start_lifetime(StoredKey& stored, Millis lifetime) {
  stored.lifetime.reset();
  stored.expires.reset();
  if (lifetime == forever) return;
  stored.lifetime = lifetime;
  stored.expires = timestamp_now() + lifetime;
}

// A rotation lengthens the life of no secret.
void retire_secrets(StoredKey& stored, Millis grace) {
  const Timestamp now = timestamp_now();
  stored.old_secrets.push_back({stored.sha256, stored.expires.value_or(Timestamp::max())});
  for (OldSecret& old : stored.old_secrets) old.expires = std::min(old.expires, now + grace);
  std::erase_if(stored.old_secrets, [&](const OldSecret& old) { return old.expires <= now; });
}

}  // namespace

Expected<std::string> add_key(const std::string& path, const std::string& name,
                              const NewKey& settings) {
  if (const auto checked = check_new_key(name, settings); !checked) return failure(checked);
  std::string secret = new_secret();
  const auto added = edit_keys(path, [&](StoredKeys& keys) -> Expected<void> {
    if (find_named(keys, name) != keys.end()) {
      return fail("usage", "there is a key named " + quote(name),
                  "Rotate it, revoke it first, or pick another name.");
    }
    const std::string hash = sha256(secret);
    const Key key{.name = name,
                  .id = hash,
                  .policies = settings.policies,
                  .is_for_metrics = settings.is_for_metrics};
    keys.push_back({.key = key, .sha256 = hash});
    start_lifetime(keys.back(), settings.lifetime);
    return {};
  });
  if (!added) return failure(added);
  return secret;
}

Expected<std::string> rotate_key(const std::string& path, const std::string& name, Millis grace,
                                 std::optional<Millis> lifetime) {
  std::string secret = new_secret();
  const auto rotated = edit_keys(path, [&](StoredKeys& keys) -> Expected<void> {
    const auto stored = find_named(keys, name);
    if (stored == keys.end()) return no_such_key(name);
    if (!lifetime) lifetime = stored->lifetime;
    if (!lifetime && stored->expires) {
      return fail("usage", quote(name) + " has an expiry, and no lifetime to start again",
                  "Give --expires with a time such as 90d, or never.");
    }
    retire_secrets(*stored, grace);
    stored->sha256 = sha256(secret);
    start_lifetime(*stored, lifetime.value_or(forever));
    return {};
  });
  if (!rotated) return failure(rotated);
  return secret;
}

Expected<void> revoke_key(const std::string& path, const std::string& name) {
  return edit_keys(path, [&](StoredKeys& keys) -> Expected<void> {
    const auto stored = find_named(keys, name);
    if (stored == keys.end()) return no_such_key(name);
    keys.erase(stored);
    return {};
  });
}

}  // namespace mayfly::service
