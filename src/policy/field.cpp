#include "policy/field.hpp"

#include <fmt/core.h>

#include <set>

#include "base/text.hpp"
#include "policy/no_break_space.hpp"

namespace mayfly {
namespace {

using Kind = yaml::Node::Kind;

constexpr std::size_t max_items = 1000;

// Tells whether a key is one with which a Compose file would give a container access to the host.
bool opens_the_host(const std::string& key) {
  static const std::set<std::string> keys{"privileged", "volumes", "mounts", "binds",
                                          "devices",    "pid",     "ipc",    "network_mode"};
  return keys.contains(key);
}

}  // namespace

void Field::read_keys(const Keys& keys) const {
  read_entries([&](const Field& entry) {
    for (const auto& [name, reader] : keys) {
      if (name == entry.key()) {
        reader(entry);
        return;
      }
    }
    entry.report_unknown_key(path_, keys);
  });
}

void Field::read_entries(const Reader& reader) const {
  if (node_->kind != Kind::map) {
    report_mismatch("a map of keys");
    return;
  }
  if (node_->entries.size() > max_items) {
    report_at_value(fmt::format("has more than {} keys", max_items), "Use fewer.");
    return;
  }
  for (const yaml::Entry& entry : node_->entries) {
    const std::string name = printable(entry.key->text, 256);
    const std::string path = path_.empty() ? name : path_ + "." + name;
    reader(Field(*context_, *entry.value, path, entry.key.get()));
  }
}

void Field::read_bool(bool& target) const {
  read(target, "true or false", [](const std::string& text) -> std::optional<bool> {
    const std::string word = to_lower(text);
    if (word == "true" || word == "yes" || word == "on") return true;
    if (word == "false" || word == "no" || word == "off") return false;
    return std::nullopt;
  });
}

void Field::read_size(Bytes& target, Bytes least, Bytes most) const {
  const std::string expected = fmt::format("a size with a unit, such as 64MiB, from {} to {}",
                                           format_size(least), format_size(most));
  read(target, expected, [&](const std::string& text) -> std::optional<Bytes> {
    const auto size = parse_size(text);
    if (!size || *size < least || *size > most) return std::nullopt;
    return size;
  });
}

void Field::read_duration(std::chrono::milliseconds& target, std::chrono::milliseconds most) const {
  const std::string expected =
      fmt::format("a time with a unit, such as 5s, from 1ms to {}", format_duration(most));
  read(target, expected, [&](const std::string& text) -> std::optional<std::chrono::milliseconds> {
    const auto time = parse_duration(text);
    if (!time || time->count() < 1 || *time > most) return std::nullopt;
    return time;
  });
}

std::optional<Field::Items> Field::list_items() const {
  if (node_->kind != Kind::list) {
    report_mismatch("a list, such as [a, b] or []");
    return std::nullopt;
  }
  return counted_items(/*least=*/0);
}

std::optional<Field::Items> Field::one_or_more_items() const {
  if (is_scalar()) return Items{node_};
  if (node_->kind != Kind::list) {
    report_mismatch("a name or a list of names");
    return std::nullopt;
  }
  return counted_items(/*least=*/1);
}

std::optional<Field::Items> Field::counted_items(std::size_t least) const {
  const std::size_t count = node_->items.size();
  if (count < least || count > max_items) {
    report_at_value(fmt::format("has {} items", count),
                    fmt::format("List from {} to {}.", least, max_items));
    return std::nullopt;
  }
  Items items;
  for (const yaml::NodePtr& item : node_->items) items.push_back(item.get());
  return items;
}

std::string Field::describe_value() const {
  if (is_null()) return "empty";
  if (node_->kind == Kind::list) return "a list";
  if (node_->kind == Kind::map) return "a map";
  // A variable's value may be a secret. So may the text of a file that is not a policy, and what
  // comes before an @ in a URL.
  const bool may_be_secret =
      path_.starts_with("env") || path_.empty() || contains(node_->text, "@");
  return may_be_secret ? "other text" : quote(node_->text);
}

void Field::report_unknown_key(const std::string& map_path, const Keys& keys) const {
  std::vector<std::string> names;
  for (const auto& entry : keys) names.push_back(entry.first);
  const std::string where = map_path.empty() ? "" : " in " + map_path;
  std::string fix = fmt::format("Use one of: {}.", join(names));
  if (opens_the_host(key())) {
    fix =
        "Remove it: a policy cannot ask for privileged mode, host mounts, devices or host "
        "namespaces.";
  }
  report_at_key(fmt::format("unknown key {}{}; the nearest known key is '{}'", quote(key()), where,
                            nearest(key(), names)),
                with_no_break_space_hint(fix, key()));
}

void Field::report_mismatch(const std::string& expected) const {
  const std::string fix =
      fmt::format("Write {}{}.", expected, is_null() ? ", or leave the key out" : "");
  report_at_value(fmt::format("must be {}, but is {}", expected, describe_value()),
                  with_no_break_space_hint(fix, node_->text));
}

void Field::report_at_value(const std::string& predicate, std::string fix) const {
  // A missing value has no position of its own, so its key's is used.
  const Position at = is_null() && key_ != nullptr ? key_->at : node_->at;
  const std::string subject = path_.empty() ? "a policy" : path_;
  context_->problems.push_back({at, subject + " " + predicate, std::move(fix)});
}

void Field::report_at_key(std::string message, std::string fix) const {
  context_->problems.push_back({key_->at, std::move(message), std::move(fix)});
}

void Field::record_origin() const {
  context_->origins[path_] = {context_->source.file, node_->at, context_->source.shipped};
}

}  // namespace mayfly
