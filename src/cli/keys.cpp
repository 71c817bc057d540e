#include <fmt/core.h>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "cli/command.hpp"
#include "service/key_file.hpp"

namespace mayfly::cli {
namespace {

struct KeysFlags {
  std::string file;
  std::string name;
  std::vector<std::string> policies;
};

Expected<void> add(const KeysFlags& flags) {
  const auto secret = service::add_key(flags.file, flags.name, flags.policies);
  if (!secret) return failure(secret);
  print(*secret);
  return {};
}

Expected<void> list(const KeysFlags& flags) {
  const auto keys = service::read_keys(flags.file);
  if (!keys) return failure(keys);
  for (const service::Key& key : *keys) {
    const std::string policies =
        key.policies.empty() ? "(the server's default)" : printable(join(key.policies));
    print(fmt::format("{}\t{}", key.name, policies));
  }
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
      values("--policy", flags->policies, "A policy that it may use; may be repeated");
  return {
      {"keys add", "Make a key and print it, this once", {name, policies, file}, with_file(add)},
      {"keys list", "List the keys' names and policies", {file}, with_file(list)},
      {"keys revoke",
       "Remove a key; a running server sees that at once",
       {name, file},
       with_file(revoke)}};
}

}  // namespace mayfly::cli
