#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "policy/spec.hpp"
#include "policy/yaml.hpp"

namespace mayfly {

/// One value of a policy file, read as the type that its key calls for. A read that fails records
/// a problem and leaves its target alone; one that works records the value's origin.
class Field {
 public:
  /// What the fields of one file share.
  struct Context {
    const Origin& source;
    std::map<std::string, Origin>& origins;
    std::vector<Problem> problems;
  };
  using Reader = std::function<void(const Field&)>;
  using Keys = std::vector<std::pair<std::string, Reader>>;

  Field(Context& context, const yaml::Node& node, std::string path, const yaml::Node* key = nullptr)
      : context_(&context), node_(&node), key_(key), path_(std::move(path)) {}

  [[nodiscard]] bool is_null() const { return node_->kind == yaml::Node::Kind::null; }
  [[nodiscard]] bool is_scalar() const { return node_->kind == yaml::Node::Kind::scalar; }
  /// The key that holds the value.
  [[nodiscard]] const std::string& key() const { return key_->text; }

  /// A map with these keys and no other.
  void read_keys(const Keys& keys) const;
  /// A map with any keys.
  void read_entries(const Reader& reader) const;
  /// A list; `parse` gives each item's value. With `or_one`, a lone scalar is a list of one.
  template <class T, class Parse>
  void read_list(std::vector<T>& target, const std::string& expected, Parse parse,
                 bool or_one = false) const {
    const auto fields = items(or_one);
    if (!fields) return;
    std::vector<T> values;
    for (const Field& item : *fields) {
      Field numbered(*context_, *item.node_, path_ + "[" + std::to_string(values.size()) + "]");
      if (T value{}; numbered.read(value, expected, parse)) values.push_back(std::move(value));
    }
    // As with a scalar, what is all wrong leaves the inherited value, which lint goes on with.
    if (!values.empty() || fields->empty()) target = std::move(values);
  }
  /// A scalar; `parse` gives its value, or none. `expected` completes "... must be".
  template <class T, class Parse>
  bool read(T& target, const std::string& expected, Parse parse) const {
    const std::optional<T> value = is_scalar() ? parse(node_->text) : std::nullopt;
    if (!value) {
      mismatch(expected);
      return false;
    }
    target = *value;
    record_origin();
    return true;
  }
  void read_bool(bool& target) const;
  void read_size(Bytes& target, Bytes least, Bytes most) const;
  void read_duration(std::chrono::milliseconds& target, std::chrono::milliseconds most) const;

  /// Records a problem at the value, or at its key.
  void complain(const std::string& what, std::string fix) const;
  void complain_of_key(std::string message, std::string fix) const;

 private:
  [[nodiscard]] std::optional<std::vector<Field>> items(bool or_one) const;
  void mismatch(const std::string& expected) const;
  void record_origin() const;

  Context* context_;
  const yaml::Node* node_;
  const yaml::Node* key_;
  std::string path_;
};

}  // namespace mayfly
