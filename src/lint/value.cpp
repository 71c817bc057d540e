#include "lint/value.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "policy/runtime_traits.hpp"

namespace mayfly::linter {
namespace {

using Kind = yaml::Node::Kind;

// Bytes, with or without a unit.
std::optional<std::int64_t> docker_size(std::string text) {
  if (const auto size = parse_size(text)) return size->count;
  if (text.ends_with('b') || text.ends_with('B')) text.pop_back();
  return parse_scaled(trim(text), 1);
}

std::string capability(const std::string& text) {
  const std::string name = to_upper(text);
  return name.starts_with("CAP_") ? name.substr(4) : name;
}

}  // namespace

std::string interpolate(std::string_view text, int depth) {
  const auto name_length = [](std::string_view rest) {
    return static_cast<std::size_t>(std::ranges::find_if_not(rest,
                                                             [](char letter) {
                                                               return is_word({&letter, 1}, "_");
                                                             }) -
                                    rest.begin());
  };
  std::string out;
  for (std::size_t at = 0; (at = text.find('$')) != std::string_view::npos;) {
    out += text.substr(0, at);
    text.remove_prefix(at + 1);
    if (!text.starts_with('{')) {
      const std::size_t length = name_length(text);
      out += text.substr(0, length) == "HOME" ? "~" : length > 0 ? unknown : "$";
      text.remove_prefix(text.starts_with('$') ? 1 : length);
      continue;
    }
    std::size_t end = 1;
    for (int open = 1; end < text.size() && (open += text[end] == '{'   ? 1
                                                     : text[end] == '}' ? -1
                                                                        : 0) > 0;)
      ++end;
    std::string_view inner = text.substr(1, end - 1);
    const std::string_view unset = inner == "HOME" ? "~" : unknown;
    inner.remove_prefix(name_length(inner));
    if (inner.starts_with(':')) inner.remove_prefix(1);
    // What "+" gives where the variable is set is the case worth checking.
    const bool has_default = (inner.starts_with('-') || inner.starts_with('+')) && depth < 16;
    out += has_default ? interpolate(inner.substr(1), depth + 1) : std::string(unset);
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return out += text;
}

Value Value::operator[](std::string_view key) const {
  const yaml::Node* found = nullptr;
  if (node_ != nullptr && !is_map()) complain("a map");
  if (is_map()) {
    for (const yaml::Entry& entry : node_->entries) {
      const std::string& name = entry.key->text;
      if (name == key ||
          (!file_->interpolates && name.size() == key.size() && to_lower(name) == to_lower(key)))
        found = entry.value.get();
    }
  }
  return {*file_, found, std::string(key)};
}

std::vector<Value> Value::items() const {
  std::vector<Value> values;
  if (node_ == nullptr) return values;
  if (node_->kind == Kind::scalar) values.push_back(*this);
  for (const yaml::NodePtr& item : node_->items) values.emplace_back(*file_, item.get(), key_);
  for (const yaml::Entry& entry : node_->entries)
    values.emplace_back(*file_, entry.value.get(), entry.key->text);
  std::erase_if(values, [](const Value& value) { return !value; });
  return values;
}

std::vector<std::string> Value::names() const {
  std::vector<std::string> found;
  if (is_map()) {
    for (const yaml::Entry& entry : node_->entries) found.push_back(entry.key->text);
  } else {
    for (const Value& item : items()) found.push_back(item.text());
  }
  return found;
}

std::string Value::text() const {
  if (node_ == nullptr) return "";
  if (node_->kind != Kind::scalar) complain("text");
  return file_->interpolates ? interpolate(node_->text) : node_->text;
}

bool Value::is_true() const {
  const std::string word = to_lower(text());
  if (word == "true" || word == "yes" || word == "on" || word == "y") return true;
  if (!word.empty() && word != "false" && word != "no" && word != "off" && word != "n" &&
      word != unknown)
    complain("true or false");
  return false;
}

void Value::read(Set<bool>& target) const {
  if (node_ != nullptr) target = {is_true(), place()};
}

void Value::read(Set<std::string>& target) const {
  if (node_ != nullptr) target = placed();
}

void Value::read(Set<std::int64_t>& target, std::optional<std::int64_t> scale) const {
  const std::string written = text();
  if (written.empty()) return;
  const auto number = contains(written, unknown) ? unknown_limit
                      : written == "-1"          ? -1
                      : scale                    ? parse_scaled(written, *scale)
                                                 : docker_size(written);
  if (!number) return complain(scale ? "a number" : "a size such as 512m");
  // Where two keys set one limit, a zero in one does not undo the other.
  if (*number != 0 || target.value == 0) target = {*number, place()};
}

void Value::complain(const std::string& expected) const {
  file_->model.problems.push_back(
      {{node_->at, fmt::format("{} must be {}", quote(key_), expected), "Write " + expected + "."},
       place()});
}

void add_security_option(const Value& option, Container& container) {
  const std::string text = option.text();
  const std::size_t sign = text.find_first_of("=:");
  const std::string name = text.substr(0, sign);
  const std::string value = sign == std::string::npos ? "true" : to_lower(text.substr(sign + 1));
  if (name == "no-new-privileges")
    container.no_new_privileges = {value == "true" || value == "1", option.place()};
  if (value == "unconfined" || (name == "label" && value == "disable"))
    container.unconfined.push_back({name, option.place()});
}

void add_capabilities(const Value& added, const Value& dropped, Container& container) {
  for (const Value& name : added.items())
    container.capabilities.push_back({capability(name.text()), name.place()});
  if (!dropped) return;
  container.drops_all.place = dropped.place();
  for (const Value& name : dropped.items())
    container.drops_all.value |= capability(name.text()) == "ALL";
}

void add_namespace(const Value& mode, const char* name, Container& container) {
  if (mode.text() == "host") container.host_namespaces.push_back({name, mode.place()});
}

void add_variable(const Value& entry, Container& container) {
  const std::string text = entry.text();
  const std::size_t sign = text.find('=');
  if (sign != std::string::npos)
    container.env.push_back({{text.substr(0, sign), text.substr(sign + 1)}, entry.place()});
}

void add_bind(const Value& bind, Container& container) {
  const std::string text = bind.text();
  // A Windows drive has a colon of its own.
  const bool drive = text.size() > 2 && text[1] == ':' &&
                     (text[2] == '\\' || (text[2] == '/' && text[0] >= 'A' && text[0] <= 'Z'));
  const std::size_t colon = text.find(':', drive ? 2 : 0);
  const std::string source = colon == std::string::npos ? "" : text.substr(0, colon);
  const bool read_only =
      std::ranges::count(split(std::string_view(text).substr(text.rfind(':') + 1), ','), "ro") > 0;
  const bool on_host = drive || source.find_first_of("/.~\\$") == 0 || contains(source, "/");
  (on_host ? container.host_mounts : container.volumes)
      .push_back({{source, read_only}, bind.place()});
}

void add_tmpfs(const std::string& path, std::string_view options, const Place& place,
               Container& container) {
  std::int64_t size = 0;
  for (const std::string_view option : split(options, ',')) {
    if (option == "ro") return;
    if (option.starts_with("size="))
      size = docker_size(std::string(option.substr(5))).value_or(unknown_limit);
  }
  container.tmpfs.push_back({{path, size}, place});
}

void read_cpu_quota(const Value& quota, const Value& period, Container& container) {
  Set<std::int64_t> micros;
  Set<std::int64_t> of{100'000, {}};
  quota.read(micros, 1);
  if (period.text().find_first_not_of("0123456789") == std::string::npos) period.read(of, 1);
  if (micros.value <= 0) return;
  container.nano_cpus = {
      micros.value > INT32_MAX ? unknown_limit : micros.value * nano_per_cpu / of.value,
      micros.place};
}

void apply_nproc(const Value& nproc, Container& container) {
  if (container.processes.value > 0 && traits_of(container.runtimes.front().value).is_gvisor())
    nproc.read(container.processes, 1);
}

}  // namespace mayfly::linter
