#pragma once

#include <optional>
#include <string>
#include <vector>

#include "lint/model.hpp"

namespace mayfly::linter {

/// A value in a Compose or Docker file, which may be absent. One of the wrong type is recorded as
/// a problem and read as absent.
class Value {
 public:
  struct File {
    std::string name;
    bool interpolates;  ///< Compose's ${VAR:-default}.
    Model& model;
  };

  Value(const File& file, const yaml::Node* node, std::string key)
      : file_(&file),
        node_(node != nullptr && node->kind != yaml::Node::Kind::null && node->tag != "!reset"
                  ? node
                  : nullptr),
        key_(std::move(key)) {}

  explicit operator bool() const { return node_ != nullptr; }
  [[nodiscard]] bool is_map() const {
    return node_ != nullptr && node_->kind == yaml::Node::Kind::map;
  }
  [[nodiscard]] bool is_list() const {
    return node_ != nullptr && node_->kind == yaml::Node::Kind::list;
  }
  [[nodiscard]] const std::string& key() const { return key_; }
  [[nodiscard]] const File& file() const { return *file_; }
  [[nodiscard]] Place place() const { return {file_->name, node_->at}; }

  /// Docker reads its keys in any case.
  [[nodiscard]] Value operator[](std::string_view key) const;
  /// A list's items, a map's values, or a lone scalar.
  [[nodiscard]] std::vector<Value> items() const;

  /// A map's keys, or else the items' texts.
  [[nodiscard]] std::vector<std::string> names() const;

  [[nodiscard]] std::string text() const;
  [[nodiscard]] Set<std::string> placed() const { return {text(), place()}; }
  [[nodiscard]] bool is_true() const;
  /// These leave the target alone where the value is absent.
  void read(Set<bool>& target) const;
  void read(Set<std::string>& target) const;
  /// A number times the scale, or with no scale a size in Docker's units.
  void read(Set<std::int64_t>& target, std::optional<std::int64_t> scale = std::nullopt) const;

  void complain(const std::string& expected) const;

 private:
  const File* file_;
  const yaml::Node* node_;
  std::string key_;
};

/// Compose's interpolation with no variable set. One with no default becomes `unknown`.
[[nodiscard]] std::string interpolate(std::string_view text, int depth = 0);

/// Settings that Compose and Docker spell alike.
void add_security_option(const Value& option, Container& container);
void add_capabilities(const Value& added, const Value& dropped, Container& container);
void add_namespace(const Value& mode, const char* name, Container& container);
void add_variable(const Value& entry, Container& container);
/// "source:target:ro".
void add_bind(const Value& bind, Container& container);
void add_tmpfs(const std::string& path, std::string_view options, const Place& place,
               Container& container);
void read_cpu_quota(const Value& quota, const Value& period, Container& container);
/// Under gVisor, the guest's process limit is the nproc ulimit.
void apply_nproc(const Value& nproc, Container& container);

}  // namespace mayfly::linter
