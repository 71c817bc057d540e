#include "server/key_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <functional>
#include <set>

#include "base/crypto.hpp"
#include "base/fail.hpp"
#include "base/fd.hpp"
#include "base/files.hpp"
#include "base/json.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "base/time.hpp"
#include "base/write_all.hpp"

namespace mayfly::server {
namespace {

namespace fs = std::filesystem;

constexpr Bytes max_size{4 * mib};

bool is_key_name(const std::string& name) { return name.size() <= 64 && is_word(name, "._-@"); }

std::optional<Key> key_of(const Json& entry) {
  Key key{text_of(member(entry, "name")), to_lower(text_of(member(entry, "sha256"))), {}};
  const Json& policies = member(entry, "policies");
  for (const Json& policy : policies) key.policies.push_back(text_of(policy));
  const bool good = entry.size() == 3 && is_key_name(key.name) && key.sha256.size() == 64 &&
                    policies.is_array() && std::ranges::count(key.policies, "") == 0;
  return good ? std::optional(key) : std::nullopt;
}

Expected<void> edit_keys(const std::string& given,
                         const std::function<Expected<void>(std::vector<Key>&)>& edit) {
  const auto unwritable = [&] {
    const std::string cause = errno_text(errno);
    return fail("unwritable_file", fmt::format("cannot write {}: {}", quote(given), cause),
                "Check that its folder exists, and that you may write to it.");
  };
  std::error_code ignored;
  const fs::path path = fs::weakly_canonical(fs::absolute(given, ignored), ignored);
  // The lock is on the folder, since the file is replaced.
  const Fd folder(open(path.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!folder || flock(folder.get(), LOCK_EX) != 0) return unwritable();
  struct stat old {};
  const bool existed = stat(path.c_str(), &old) == 0;
  if (existed && !S_ISREG(old.st_mode))
    return fail("invalid_key_file", quote(given) + " is not a regular file", "Name a file.");
  auto keys = existed ? read_keys(path) : std::vector<Key>();
  if (!keys) return failure(keys);
  if (auto edited = edit(*keys); !edited) return edited;

  Json list = Json::array();
  for (const Key& key : *keys)
    list.push_back({{"name", key.name}, {"sha256", key.sha256}, {"policies", key.policies}});
  const std::string text = dump({{"version", 1}, {"keys", list}}, 2) + "\n";
  if (std::ssize(text) > max_size.count)
    return fail("too_large", "the key file would pass " + format_size(max_size),
                "Revoke unused keys.");
  const std::string draft = path.string() + "." + random_hex(4);
  const Fd file(open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  // The server may run as another user than whoever adds keys.
  if (file && existed && fchown(file.get(), old.st_uid, old.st_gid) == 0)
    fchmod(file.get(), old.st_mode & 0660U);
  if (file && write_all(file.get(), text) && fsync(file.get()) == 0 &&
      rename(draft.c_str(), path.c_str()) == 0) {
    fsync(folder.get());
    return {};
  }
  const Failure failed = unwritable();
  unlink(draft.c_str());
  return failed;
}

}  // namespace

Expected<std::vector<Key>> read_keys(const std::string& path) {
  const auto invalid = [&](const std::string& why) {
    return fail("invalid_key_file",
                fmt::format("the key file {} cannot be used: {}", quote(path), why),
                "Make it with `mayfly keys add NAME --keys FILE`, or restore it.");
  };
  const auto text = read_file(path, max_size).map(decode_text);
  if (!text) return invalid(text.error().message);
  std::vector<Key> keys;
  if (trim(*text).empty()) return keys;
  const auto root = parse_json(*text, 1'000'000);
  if (!root) return invalid(root.error().message);
  if (member(*root, "version") != 1 || !member(*root, "keys").is_array())
    return invalid("it is not a key file of version 1");
  std::set<std::string> names;
  for (const Json& entry : member(*root, "keys")) {
    const auto key = key_of(entry);
    if (!key || !names.insert(key->name).second) {
      return invalid(fmt::format("entry {} must have just a name of its own, a sha256 and policies",
                                 keys.size() + 1));
    }
    keys.push_back(*key);
  }
  return keys;
}

Expected<std::string> add_key(const std::string& path, const std::string& name,
                              const std::vector<std::string>& policies) {
  if (!is_key_name(name))
    return fail("usage", quote(name) + " is not a key's name",
                "Use at most 64 letters, digits and . _ - @");
  for (const std::string& policy : policies) {
    if (!policy.empty() && is_utf8(policy) && !contains(policy, "/") &&
        !policy.ends_with(".yaml") && !policy.ends_with(".yml"))
      continue;
    return fail("usage", quote(policy) + " is not a policy's name",
                "Give the file's stem: 'strict' for policies/strict.yaml.");
  }
  std::string secret = "mayfly_" + random_hex(32);
  return edit_keys(path,
                   [&](std::vector<Key>& keys) -> Expected<void> {
                     if (std::ranges::count(keys, name, &Key::name) > 0) {
                       return fail("usage", "there is a key named " + quote(name),
                                   "Revoke it first, or pick another name.");
                     }
                     keys.push_back({name, sha256(secret), policies});
                     return {};
                   })
      .map([&] { return secret; });
}

Expected<void> revoke_key(const std::string& path, const std::string& name) {
  return edit_keys(path, [&](std::vector<Key>& keys) -> Expected<void> {
    if (std::erase_if(keys, [&](const Key& key) { return key.name == name; }) > 0) return {};
    return fail("usage", "there is no key named " + quote(name), "See `mayfly keys list`.");
  });
}

Expected<std::optional<Key>> KeyRing::find(std::string_view secret) {
  return find_hash(sha256(secret));
}

Expected<std::optional<Key>> KeyRing::find_hash(const std::string& hash) {
  const std::lock_guard lock(mutex_);
  struct stat now {};
  stat(path_.c_str(), &now);
  const std::string stamp =
      fmt::format("{} {} {}.{}", now.st_ino, now.st_size, now.st_ctim.tv_sec, now.st_ctim.tv_nsec);
  // File times tick coarsely, so a file that has only just changed may change again unseen.
  const bool fresh = std::abs(unix_seconds() - now.st_ctim.tv_sec) <= 1;
  if (const bool changed = std::exchange(stamp_, stamp) != stamp; changed || fresh || !keys_) {
    keys_ = read_keys(path_);
    if (changed && !keys_) log::warn(keys_.error().message);
  }
  if (!keys_) return failure(keys_);
  std::optional<Key> found;
  for (const Key& key : *keys_) {
    if (equal_in_constant_time(key.sha256, hash)) found = key;
  }
  return found;
}

}  // namespace mayfly::server
