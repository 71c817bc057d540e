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
/// a problem and leaves its target alone; one that works records the value's origin. A field
/// borrows its context and nodes.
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
  /// Returns the key that holds the value. The field must be an entry of a map.
  [[nodiscard]] const std::string& key() const { return key_->text; }

  /// Reads a map that may have these keys and no others.
  void read_keys(const Keys& keys) const;
  /// Reads a map that may have any keys.
  void read_entries(const Reader& reader) const;

  /// Reads a scalar, and returns whether it is valid. `parse` turns its text into an optional
  /// value. `expected` completes the message "KEY must be ...".
  template <class T, class Parse>
  bool read(T& target, const std::string& expected, Parse parse) const {
    const std::optional<T> value = is_scalar() ? parse(node_->text) : std::nullopt;
    if (!value) {
      report_mismatch(expected);
      return false;
    }
    target = *value;
    record_origin();
    return true;
  }

  /// Reads a list of scalars, which may be empty.
  template <class T, class Parse>
  void read_list(std::vector<T>& target, const std::string& expected, Parse parse) const {
    if (const auto items = list_items()) read_items(*items, target, expected, parse);
  }

  /// Reads one scalar, or a list of at least one.
  template <class T, class Parse>
  void read_one_or_more(std::vector<T>& target, const std::string& expected, Parse parse) const {
    if (const auto items = one_or_more_items()) read_items(*items, target, expected, parse);
  }

  void read_bool(bool& target) const;
  void read_size(Bytes& target, Bytes least, Bytes most) const;
  void read_duration(std::chrono::milliseconds& target, std::chrono::milliseconds most) const;

  /// Records a problem at the position of the key.
  void report_at_key(std::string message, std::string fix) const;

 private:
  using Items = std::vector<const yaml::Node*>;

  template <class T, class Parse>
  void read_items(const Items& items, std::vector<T>& target, const std::string& expected,
                  Parse parse) const {
    record_origin();
    std::vector<T> values;
    for (std::size_t index = 0; index < items.size(); ++index) {
      T value{};
      if (!item_field(*items[index], index).read(value, expected, parse)) continue;
      // Lint looks an item's origin up by its index in `values`, which leaves out the wrong items.
      item_field(*items[index], values.size()).record_origin();
      values.push_back(std::move(value));
    }
    // If every item is wrong, the inherited list stays in place, and lint goes on with that.
    const bool all_wrong = values.empty() && !items.empty();
    if (!all_wrong) target = std::move(values);
  }

  [[nodiscard]] Field item_field(const yaml::Node& node, std::size_t index) const {
    return {*context_, node, path_ + "[" + std::to_string(index) + "]"};
  }

  // These record a problem and return nothing if the value has the wrong shape or length.
  [[nodiscard]] std::optional<Items> list_items() const;
  [[nodiscard]] std::optional<Items> one_or_more_items() const;
  [[nodiscard]] std::optional<Items> counted_items(std::size_t least) const;

  [[nodiscard]] std::string describe_value() const;
  void report_unknown_key(const std::string& map_path, const Keys& keys) const;
  void report_mismatch(const std::string& expected) const;
  void report_at_value(const std::string& predicate, std::string fix) const;
  void record_origin() const;

  Context* context_;
  const yaml::Node* node_;
  const yaml::Node* key_;
  std::string path_;  // An example is "limits.memory". The root's path is empty.
};

}  // namespace mayfly
