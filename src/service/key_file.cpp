#include "service/key_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <functional>
#include <optional>
#include <set>

#include "base/crypto.hpp"
#include "base/fail.hpp"
#include "base/fd.hpp"
#include "base/files.hpp"
#include "base/json.hpp"
#include "base/stored_text.hpp"
#include "base/text.hpp"
#include "base/write_all.hpp"

namespace mayfly::service {
namespace {

namespace fs = std::filesystem;

using Keys = std::vector<Key>;

constexpr Bytes max_file_size{4 * mib};
constexpr std::size_t max_json_values = 1'000'000;
constexpr std::size_t max_name_size = 64;
constexpr std::size_t sha256_digits = 64;
constexpr std::size_t secret_bytes = 32;

bool is_key_name(const std::string& name) {
  return name.size() <= max_name_size && is_word(name, "._-@");
}

bool is_policy_name(const std::string& name) {
  const bool is_path = contains(name, "/") || name.ends_with(".yaml") || name.ends_with(".yml");
  return !name.empty() && is_utf8(name) && !is_path;
}

// Returns nothing unless the entry has exactly a name, a hash and a list of policies.
std::optional<Key> parse_key(const Json& entry) {
  const Json& policies = member(entry, "policies");
  if (entry.size() != 3 || !policies.is_array()) return std::nullopt;
  Key key{.name = text_of(member(entry, "name")),
          .sha256 = to_lower(text_of(member(entry, "sha256")))};
  if (!is_key_name(key.name) || key.sha256.size() != sha256_digits) return std::nullopt;
  for (const Json& policy : policies) {
    if (text_of(policy).empty()) return std::nullopt;
    key.policies.push_back(text_of(policy));
  }
  return key;
}

std::string format_keys(const Keys& keys) {
  Json list = Json::array();
  for (const Key& key : keys)
    list.push_back({{"name", key.name}, {"sha256", key.sha256}, {"policies", key.policies}});
  return dump({{"version", 1}, {"keys", list}}, 2) + "\n";
}

// Reports the present errno.
Failure cannot_write(const std::string& path) {
  const std::string cause = errno_text(errno);
  return fail("unwritable_file", fmt::format("cannot write {}: {}", quote(path), cause),
              "Check that its folder exists, and that you may write to it.");
}

// Writes a new file and syncs it. On false, errno says why.
bool write_draft(const std::string& path, const std::string& text,
                 const std::optional<struct stat>& old) {
  const Fd file(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!file) return false;
  if (old) {
    // The server may run as another user than whoever adds keys.
    const bool has_old_owner = fchown(file.get(), old->st_uid, old->st_gid) == 0;
    if (has_old_owner) fchmod(file.get(), old->st_mode & 0660U);
  }
  return write_all(file.get(), text) && fsync(file.get()) == 0;
}

Expected<void> edit_keys(const std::string& given_path,
                         const std::function<Expected<void>(Keys&)>& edit) {
  std::error_code ignored;
  const fs::path path = fs::weakly_canonical(fs::absolute(given_path, ignored), ignored);
  // The lock is on the folder, because the file is replaced.
  const Fd folder(open(path.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!folder || flock(folder.get(), LOCK_EX) != 0) return cannot_write(given_path);

  std::optional<struct stat> old;
  struct stat status {};
  if (stat(path.c_str(), &status) == 0) old = status;
  if (old && !S_ISREG(old->st_mode))
    return fail("invalid_key_file", quote(given_path) + " is not a regular file", "Name a file.");
  Expected<Keys> keys = old ? read_keys(path) : Keys();
  if (!keys) return failure(keys);
  auto edited = edit(*keys);
  if (!edited) return edited;

  const std::string text = format_keys(*keys);
  if (std::ssize(text) > max_file_size.count) {
    return fail("too_large", "the key file would pass " + format_size(max_file_size),
                "Revoke unused keys.");
  }
  const std::string draft = path.string() + "." + random_hex(4);
  if (!write_draft(draft, text, old) || rename(draft.c_str(), path.c_str()) != 0) {
    const Failure failed = cannot_write(given_path);
    unlink(draft.c_str());
    return failed;
  }
  fsync(folder.get());
  return {};
}

}  // namespace

Expected<Keys> read_keys(const std::string& path) {
  const auto invalid = [&](const std::string& why) {
    return fail("invalid_key_file",
                fmt::format("the key file {} cannot be used: {}", quote(path), why),
                "Make it with `mayfly keys add NAME --keys FILE`, or restore it.");
  };
  const auto bytes = read_file(path, max_file_size);
  if (!bytes) return invalid(bytes.error().message);
  const auto text = decode_stored_text(*bytes);
  if (!text) return invalid(text.error().message);
  Keys keys;
  if (trim(*text).empty()) return keys;

  const auto root = parse_json(*text, max_json_values);
  if (!root) return invalid(root.error().message);
  if (member(*root, "version") != 1 || !member(*root, "keys").is_array())
    return invalid("it is not a key file of version 1");
  std::set<std::string> names;
  for (const Json& entry : member(*root, "keys")) {
    const auto key = parse_key(entry);
    if (!key || names.contains(key->name)) {
      return invalid(fmt::format("entry {} must have just a name of its own, a sha256 and policies",
                                 keys.size() + 1));
    }
    names.insert(key->name);
    keys.push_back(*key);
  }
  return keys;
}

Expected<std::string> add_key(const std::string& path, const std::string& name,
                              const std::vector<std::string>& policies) {
  if (!is_key_name(name)) {
    return fail("usage", quote(name) + " is not a key's name",
                "Use at most 64 letters, digits and . _ - @");
  }
  for (const std::string& policy : policies) {
    if (!is_policy_name(policy)) {
      return fail("usage", quote(policy) + " is not a policy's name",
                  "Give the file's stem: 'strict' for policies/strict.yaml.");
    }
  }
  std::string secret = "mayfly_" + random_hex(secret_bytes);
  const auto added = edit_keys(path, [&](Keys& keys) -> Expected<void> {
    if (std::ranges::count(keys, name, &Key::name) > 0) {
      return fail("usage", "there is a key named " + quote(name),
                  "Revoke it first, or pick another name.");
    }
    keys.push_back({.name = name, .sha256 = sha256(secret), .policies = policies});
    return {};
  });
  if (!added) return failure(added);
  return secret;
}

Expected<void> revoke_key(const std::string& path, const std::string& name) {
  return edit_keys(path, [&](Keys& keys) -> Expected<void> {
    const auto found = std::ranges::find(keys, name, &Key::name);
    if (found == keys.end())
      return fail("usage", "there is no key named " + quote(name), "See `mayfly keys list`.");
    keys.erase(found);
    return {};
  });
}

}  // namespace mayfly::service
