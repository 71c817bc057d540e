#include <fmt/core.h>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "cli/command.hpp"
#include "service/key_edits.hpp"
#include "service/key_file.hpp"

namespace mayfly::cli {
namespace {

struct KeysFlags {
  std::string file;
  std::string name;
  std::vector<std::string> policies;
  bool is_for_metrics = false;
  std::optional<std::string> expires;
  std::string grace = "1h";
};

Expected<Millis> read_lifetime(const std::string& text) {
  if (text == "never") return service::forever;
  const auto lifetime = parse_duration(text);
  if (lifetime && *lifetime >= 1s && *lifetime <= service::max_key_lifetime) return *lifetime;
  return fail("usage",
              fmt::format("--expires is {}, which is not a time from 1s to {}d", quote(text),
                          service::max_key_lifetime.count()),
              "Give a time with its unit, such as 90d or 12h, or never.");
}

Expected<Millis> read_grace(const std::string& text) {
  constexpr std::chrono::days max_grace{90};
  const auto grace = text == "0" ? 0ms : parse_duration(text);
  if (grace && *grace <= max_grace) return *grace;
  return fail("usage",
              fmt::format("--grace is {}, which is not a time from 0 to {}d", quote(text),
                          max_grace.count()),
              "Give a time with its unit, such as 1h, or 0.");
}

Expected<void> add(const KeysFlags& flags) {
  const auto lifetime = read_lifetime(flags.expires.value_or("never"));
  if (!lifetime) return failure(lifetime);
  std::vector<std::string> policies;
  for (const std::string& list : flags.policies) {
    for (const std::string_view name : split(list, ',')) policies.emplace_back(name);
  }
  const auto secret =
      service::add_key(flags.file, flags.name, {policies, flags.is_for_metrics, *lifetime});
  if (!secret) return failure(secret);
  print(*secret);
  return {};
}

Expected<void> rotate(const KeysFlags& flags) {
  const auto grace = read_grace(flags.grace);
  if (!grace) return failure(grace);
  std::optional<Millis> lifetime;
  if (flags.expires) {
    const auto given = read_lifetime(*flags.expires);
    if (!given) return failure(given);
    lifetime = *given;
  }
  const auto secret = service::rotate_key(flags.file, flags.name, *grace, lifetime);
  if (!secret) return failure(secret);
  print(*secret);
  return {};
}

// A key with no expiry and no old secret has only the first two columns.
std::string describe(const service::StoredKey& stored) {
  const service::Key& key = stored.key;
  std::string rights = printable(join(key.policies));
  if (key.policies.empty()) rights = "(the server's default)";
  if (key.is_for_metrics) rights = "(metrics only)";
  std::vector<std::string> columns{key.name, rights};
  const Timestamp now = timestamp_now();
  if (stored.expires) {
    const char* verb = stored.has_expired(now) ? "expired" : "expires";
    columns.push_back(fmt::format("{} {}", verb, format_timestamp(*stored.expires)));
  }
  for (const service::OldSecret& old : stored.old_secrets) {
    if (now >= old.expires) continue;
    columns.push_back("an old secret works until " + format_timestamp(old.expires));
  }
  return join(columns, "\t");
}

Expected<void> list(const KeysFlags& flags) {
  const auto keys = service::read_keys(flags.file);
  if (!keys) return failure(keys);
  for (const service::StoredKey& stored : *keys) print(describe(stored));
  return {};
}

Expected<void> revoke(const KeysFlags& flags) {
  return service::revoke_key(flags.file, flags.name);
}

}  // namespace

std::vector<Command> keys_commands() {
  const auto flags = std::make_shared<KeysFlags>();
  const auto with_file = [flags](Expected<void> (*action)(const KeysFlags&)) {
    return [flags, action](const auto& /*rest*/) -> Expected<int> {
      if (flags->file.empty()) flags->file = environment("MAYFLY_KEYS");
      if (flags->file.empty()) return fail("usage", "no key file is named", "Add --keys FILE.");
      const auto done = action(*flags);
      if (!done) return failure(done);
      return 0;
    };
  };
  const Option file = value("--keys", flags->file, "The key file (default: $MAYFLY_KEYS)");
  const Option name = value("NAME", flags->name, "The key's name");
  const Option policies =
      values("--policy", flags->policies, "A policy that it may use; repeat it, or use commas");
  const Option metrics =
      flag("--metrics", flags->is_for_metrics, "Let it read /metrics, and do nothing else");
  const Option expires =
      value("--expires", flags->expires, "How long it lasts from now, such as 90d, or never");
  const Option grace =
      value("--grace", flags->grace, "How long the old secret still works; 0 ends it at once");
  return {{"keys add",
           "Make a key and print it, this once",
           {name, policies, metrics, expires, file},
           with_file(add)},
          {"keys list", "List the keys' names, policies and expiries", {file}, with_file(list)},
          {"keys rotate",
           "Give a key a new secret and print it, this once; its sessions stay",
           {name, grace, expires, file},
           with_file(rotate)},
          {"keys revoke",
           "Remove a key; a running server sees that at once",
           {name, file},
           with_file(revoke)}};
}

}  // namespace mayfly::cli
