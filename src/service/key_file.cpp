#include "service/key_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <filesystem>
#include <functional>
#include <optional>
#include <set>
#include <utility>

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

constexpr Bytes max_file_size{4 * mib};
constexpr std::size_t max_json_values = 1'000'000;
constexpr std::size_t max_name_size = 64;
constexpr std::size_t sha256_digits = 64;

// Returns an empty string unless the value can be a hash.
std::string parse_hash(const Json& value) {
  const std::string hash = to_lower(text_of(value));
  return hash.size() == sha256_digits ? hash : "";
}

std::optional<Millis> parse_lifetime(const Json& value) {
  const auto lifetime = parse_duration(text_of(value));
  return lifetime <= max_key_lifetime ? lifetime : std::nullopt;
}

bool read_old_secrets(const Json& list, std::vector<OldSecret>& secrets) {
  for (const Json& entry : list) {
    const std::string hash = parse_hash(member(entry, "sha256"));
    const auto expires = parse_timestamp(text_of(member(entry, "expires")));
    if (entry.size() != 2 || hash.empty() || !expires) return false;
    secrets.push_back({hash, *expires});
  }
  return list.is_array();
}

// Reads one of the fields that version 2 has added. Returns false for a bad value, and for any
// other field.
bool read_newer_field(const std::string& name, const Json& value, StoredKey& stored) {
  if (name == "id") {
    stored.key.id = parse_hash(value);
    return !stored.key.id.empty();
  }
  if (name == "metrics_only") {
    stored.key.is_for_metrics = value == true;
    return value.is_boolean();
  }
  if (name == "expires") {
    stored.expires = parse_timestamp(text_of(value));
    return stored.expires.has_value();
  }
  if (name == "lifetime") {
    stored.lifetime = parse_lifetime(value);
    return stored.lifetime.has_value();
  }
  return name == "old_secrets" && read_old_secrets(value, stored.old_secrets);
}

// The error completes a sentence that starts with the entry's number.
tl::expected<StoredKey, std::string> parse_key(const Json& entry, bool is_version_1) {
  const tl::unexpected<std::string> incomplete("must have a name, a sha256 and policies");
  const std::string hash = parse_hash(member(entry, "sha256"));
  const Json& policies = member(entry, "policies");
  StoredKey stored{
      .key = {.name = text_of(member(entry, "name")), .id = hash, .is_from_file = true},
      .sha256 = hash};
  if (!is_key_name(stored.key.name) || hash.empty() || !policies.is_array()) return incomplete;
  for (const Json& policy : policies) {
    if (text_of(policy).empty()) return incomplete;
    stored.key.policies.push_back(text_of(policy));
  }
  for (const auto& field : entry.items()) {
    if (is_one_of(field.key(), "name sha256 policies")) continue;
    if (is_version_1) {
      return tl::unexpected(fmt::format("has {}, which version 1 lacks", quote(field.key())));
    }
    if (!read_newer_field(field.key(), field.value(), stored)) {
      return tl::unexpected(fmt::format("has an unknown or bad field {}", quote(field.key())));
    }
  }
  return stored;
}

Json newer_fields_of(const StoredKey& stored) {
  Json fields = Json::object();
  if (stored.key.id != stored.sha256) fields["id"] = stored.key.id;
  if (stored.key.is_for_metrics) fields["metrics_only"] = true;
  if (stored.expires) fields["expires"] = format_timestamp(*stored.expires);
  if (stored.lifetime) fields["lifetime"] = format_duration(*stored.lifetime);
  for (const OldSecret& old : stored.old_secrets) {
    fields["old_secrets"].push_back(
        {{"sha256", old.sha256}, {"expires", format_timestamp(old.expires)}});
  }
  return fields;
}

// A server of an earlier release may be reading the file, so it stays at version 1 while it can.
std::string format_keys(const StoredKeys& keys) {
  int version = 1;
  Json list = Json::array();
  for (const StoredKey& stored : keys) {
    Json entry = newer_fields_of(stored);
    if (!entry.empty()) version = 2;
    entry["name"] = stored.key.name;
    entry["sha256"] = stored.sha256;
    entry["policies"] = stored.key.policies;
    list.push_back(std::move(entry));
  }
  return dump({{"version", version}, {"keys", list}}, 2) + "\n";
}

// Reports the present errno.
Failure cannot_write(const std::string& path) {
  const std::string cause = errno_text(errno);
  return fail("unwritable_file", fmt::format("cannot write {}: {}", quote(path), cause),
              "Check that its folder exists, and that you may write to it.");
}

// The server may run as another user than whoever adds keys, and must still be able to read them.
bool keep_readers(const Fd& file, const struct stat& old) {
  if (fchown(file.get(), old.st_uid, old.st_gid) == 0) {
    fchmod(file.get(), old.st_mode & 0664U);
    return true;
  }
  const bool has_other_readers = (old.st_mode & (S_IRGRP | S_IROTH)) != 0;
  return old.st_uid == geteuid() && !has_other_readers;
}

// Writes a new file and syncs it. The errors name `target`, the file that it is to replace.
Expected<void> write_draft(const std::string& path, const std::string& target,
                           const std::string& text, const std::optional<struct stat>& old) {
  const Fd file(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!file) return cannot_write(target);
  if (old && !keep_readers(file, *old)) {
    return fail("unwritable_file",
                fmt::format("cannot change {} and keep its owner and group", quote(target)),
                "Run the command as root, or as the file's owner with the file's group.");
  }
  if (!write_all(file.get(), text) || fsync(file.get()) != 0) return cannot_write(target);
  return {};
}

}  // namespace

bool is_key_name(const std::string& name) {
  return name.size() <= max_name_size && is_word(name, "._-@");
}

Expected<StoredKeys> read_keys(const std::string& path) {
  const auto invalid = [&](const std::string& why) {
    return fail("invalid_key_file",
                fmt::format("the key file {} cannot be used: {}", quote(path), why),
                "Make it with `mayfly keys add NAME --keys FILE`, or restore it.");
  };
  const auto bytes = read_file(path, max_file_size);
  if (!bytes) return invalid(bytes.error().message);
  const auto text = decode_stored_text(*bytes);
  if (!text) return invalid(text.error().message);
  StoredKeys keys;
  if (trim(*text).empty()) return keys;

  const auto root = parse_json(*text, max_json_values);
  if (!root) return invalid(root.error().message);
  const Json& version = member(*root, "version");
  if ((version != 1 && version != 2) || !member(*root, "keys").is_array())
    return invalid("it is not a key file of version 1 or 2");
  std::set<std::string> names;
  for (const Json& entry : member(*root, "keys")) {
    auto stored = parse_key(entry, version == 1);
    const std::size_t number = keys.size() + 1;
    if (!stored) return invalid(fmt::format("entry {} {}", number, stored.error()));
    const bool has_new_name = names.insert(stored->key.name).second;
    if (!has_new_name) return invalid(fmt::format("entry {} repeats an earlier name", number));
    keys.push_back(std::move(*stored));
  }
  return keys;
}

Expected<void> edit_keys(const std::string& path,
                         const std::function<Expected<void>(StoredKeys&)>& edit) {
  std::error_code ignored;
  const fs::path real_path = fs::weakly_canonical(fs::absolute(path, ignored), ignored);
  // The lock is on the folder, because the file is replaced.
  const Fd folder(open(real_path.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!folder || flock(folder.get(), LOCK_EX) != 0) return cannot_write(path);

  std::optional<struct stat> old;
  struct stat status {};
  if (stat(real_path.c_str(), &status) == 0) old = status;
  if (old && !S_ISREG(old->st_mode))
    return fail("invalid_key_file", quote(path) + " is not a regular file", "Name a file.");
  Expected<StoredKeys> keys = old ? read_keys(real_path) : StoredKeys();
  if (!keys) return failure(keys);
  auto edited = edit(*keys);
  if (!edited) return edited;

  const std::string text = format_keys(*keys);
  if (std::ssize(text) > max_file_size.count) {
    return fail("too_large", "the key file would pass " + format_size(max_file_size),
                "Revoke unused keys.");
  }
  const std::string draft = real_path.string() + "." + random_hex(4);
  Expected<void> written = write_draft(draft, path, text, old);
  if (written && rename(draft.c_str(), real_path.c_str()) != 0) written = cannot_write(path);
  if (!written) {
    unlink(draft.c_str());
    return written;
  }
  fsync(folder.get());
  return {};
}

}  // namespace mayfly::service
