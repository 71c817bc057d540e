#include "policy/field.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/text.hpp"

namespace mayfly {
namespace {

using Kind = yaml::Node::Kind;

constexpr std::size_t max_items = 1000;

bool opens_the_host(const std::string& key) {
  static const std::set<std::string> keys{"privileged", "volumes", "mounts", "binds",
                                          "devices",    "pid",     "ipc",    "network_mode"};
  return keys.contains(key);
}

}  // namespace

void Field::read_keys(const Keys& keys) const {
  read_entries([&](const Field& field) {
    const auto known = std::ranges::find(keys, field.key(), &Keys::value_type::first);
    if (known != keys.end()) return known->second(field);
    std::vector<std::string> names;
    for (const auto& entry : keys) names.push_back(entry.first);
    field.complain_of_key(
        fmt::format("unknown key {}{}; the nearest known key is '{}'", quote(field.key()),
                    path_.empty() ? "" : " in " + path_, nearest(field.key(), names)),
        opens_the_host(field.key())
            ? "Remove it: a policy cannot ask for privileged mode, host mounts, devices or host "
              "namespaces."
            : fmt::format("Use one of: {}.", join(names)));
  });
}

void Field::read_entries(const Reader& reader) const {
  if (node_->kind != Kind::map) return mismatch("a map of keys");
  if (node_->entries.size() > max_items) {
    return complain(fmt::format("has more than {} keys", max_items), "Use fewer.");
  }
  for (const yaml::Entry& entry : node_->entries) {
    const std::string name = printable(entry.key->text, 256);
    reader(
        Field(*context_, *entry.value, path_.empty() ? name : path_ + "." + name, entry.key.get()));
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
  read(target,
       fmt::format("a size with a unit, such as 64MiB, from {} to {}", format_size(least),
                   format_size(most)),
       [&](const std::string& text) {
         const auto size = parse_size(text);
         return size && *size >= least && *size <= most ? size : std::nullopt;
       });
}

void Field::read_duration(std::chrono::milliseconds& target, std::chrono::milliseconds most) const {
  read(target, fmt::format("a time with a unit, such as 5s, from 1ms to {}", format_duration(most)),
       [&](const std::string& text) {
         const auto time = parse_duration(text);
         return time && time->count() > 0 && *time <= most ? time : std::nullopt;
       });
}

void Field::complain(const std::string& what, std::string fix) const {
  // A missing value has no place of its own.
  const Position at = is_null() && key_ != nullptr ? key_->at : node_->at;
  context_->problems.push_back(
      {at, (path_.empty() ? "a policy" : path_) + " " + what, std::move(fix)});
}

void Field::complain_of_key(std::string message, std::string fix) const {
  context_->problems.push_back({key_->at, std::move(message), std::move(fix)});
}

std::optional<std::vector<Field>> Field::items(bool or_one) const {
  std::vector<Field> fields;
  if (or_one && is_scalar()) {
    fields.push_back(*this);
  } else if (node_->kind != Kind::list) {
    mismatch(or_one ? "a name or a list of names" : "a list, such as [a, b] or []");
    return std::nullopt;
  } else if (node_->items.size() > max_items || (or_one && node_->items.empty())) {
    complain(fmt::format("has {} items", node_->items.size()),
             fmt::format("List from {} to {}.", or_one ? 1 : 0, max_items));
    return std::nullopt;
  }
  for (const yaml::NodePtr& item : node_->items) fields.emplace_back(*context_, *item, path_);
  record_origin();
  return fields;
}

void Field::mismatch(const std::string& expected) const {
  // A variable's value may be a secret, and so may what comes before an @ in a URL.
  const bool hidden = path_.starts_with("env") || path_.empty() || contains(node_->text, "@");
  const std::string scalar = hidden ? "other text" : quote(node_->text);
  const std::string found = is_scalar()                 ? scalar
                            : is_null()                 ? "empty"
                            : node_->kind == Kind::list ? "a list"
                                                        : "a map";
  complain(fmt::format("must be {}, but is {}", expected, found),
           fmt::format("Write {}{}.", expected, is_null() ? ", or leave the key out" : ""));
}

void Field::record_origin() const {
  context_->origins[path_] = {context_->source.file, node_->at, context_->source.shipped};
}

}  // namespace mayfly
