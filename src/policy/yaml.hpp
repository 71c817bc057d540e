#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <tl/expected.hpp>
#include <vector>

#include "base/position.hpp"

namespace mayfly {

/// Something that is wrong in a file, and how to fix it.
struct Problem {
  Position at;
  std::string message;
  std::string fix;
};

namespace yaml {

struct Node;
using NodePtr = std::shared_ptr<const Node>;

struct Entry {
  NodePtr key;
  NodePtr value;
};

/// A value with its place. Scalars stay text: the key that holds one decides its type. An alias is
/// the anchored node itself, and `<<` is already merged.
struct Node {
  enum class Kind { null, scalar, list, map };

  Kind kind = Kind::null;
  Position at;
  std::string text;
  std::string tag;  ///< Such as "!reset"; empty if there is none.
  std::vector<NodePtr> items;
  std::vector<Entry> entries;
};

/// Returns a map's value for the key, or nullptr.
[[nodiscard]] const Node* find(const Node& map, std::string_view key);

/// Parses one document of UTF-8 text; an empty one is a null node. It refuses repeated keys, a
/// second document, invalid UTF-8, NUL, nesting past 32 levels and aliases that add over 4 MiB.
[[nodiscard]] tl::expected<NodePtr, Problem> parse(std::string_view text);

/// Like parse, for a text of up to 10,000 documents. Empty documents are left out, and the limit on
/// aliases holds for all documents together. As in Compose, a key with the tag !reset does not hide
/// one that `<<` merges, so a map can have both.
[[nodiscard]] tl::expected<std::vector<NodePtr>, Problem> parse_documents(std::string_view text);

/// Like parse, for the bytes of a policy file, which decode_stored_text decodes first.
[[nodiscard]] tl::expected<NodePtr, Problem> parse_stored(std::string_view bytes);

}  // namespace yaml
}  // namespace mayfly
