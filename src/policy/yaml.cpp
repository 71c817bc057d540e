#include "policy/yaml.hpp"

#include <fmt/core.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <map>
#include <sstream>
#include <stdexcept>
#include <unordered_set>
#include <utility>

#include "base/stored_text.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "policy/no_break_space.hpp"

namespace mayfly::yaml {
namespace {

using Kind = Node::Kind;

constexpr std::size_t max_depth = 32;
constexpr std::size_t max_alias_bytes = 4 * mib;
// Each node counts as this many bytes towards that limit, on top of its text.
constexpr std::size_t node_weight = 16;
constexpr std::size_t max_open_brackets = 1000;
constexpr int max_documents = 10'000;

// The event handler throws this to stop yaml-cpp's parser.
struct Refusal : std::runtime_error {
  Refusal(Position where, const std::string& message, const char* advice)
      : std::runtime_error(message), at(where), fix(advice) {}
  Position at;
  const char* fix;
};

[[noreturn]] void refuse_depth(Position at) {
  throw Refusal(at, fmt::format("it is nested more than {} levels deep", max_depth),
                "Check that this is the right file, and close its brackets.");
}

Position position_of(std::string_view text, std::size_t offset) {
  const std::string_view before = text.substr(0, offset);
  const std::string_view on_same_line = before.substr(before.rfind('\n') + 1);
  return {.line = static_cast<int>(std::ranges::count(before, '\n')) + 1,
          .column = static_cast<int>(count_characters(on_same_line)) + 1};
}

void check_bytes(std::string_view text) {
  const std::size_t bad = std::min(valid_utf8_prefix(text), text.find('\0'));
  if (bad < text.size()) {
    throw Refusal(position_of(text, bad),
                  text[bad] == '\0' ? "it has a NUL byte" : "it is not valid UTF-8",
                  "Save the file as UTF-8 text.");
  }
}

// yaml-cpp reads a whole run of open brackets into memory before it reports the first, so the
// builder's own depth limit would come too late.
void check_brackets(std::string_view text) {
  std::size_t open = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '[' || text[at] == '{') ++open;
    if ((text[at] == ']' || text[at] == '}') && open > 0) --open;
    if (open <= max_open_brackets) continue;
    throw Refusal(position_of(text, at),
                  fmt::format("it has more than {} unclosed brackets, counting those in texts and "
                              "comments",
                              max_open_brackets),
                  "Close the brackets, or move the text that has them to a file of its own.");
  }
}

// In Compose's dialect, the tag !reset changes how `<<` merges.
enum class Dialect { plain, compose };

// Builds the tree of nodes from yaml-cpp's events.
class Builder : public YAML::EventHandler {
 public:
  Builder(std::string_view text, Dialect dialect) : text_(text), dialect_(dialect) {}

  NodePtr take() { return std::move(root_); }

  Position position(const YAML::Mark& mark) {
    if (mark.is_null()) return {};
    // yaml-cpp counts columns in bytes, and we count them in characters. Marks mostly ascend, so
    // the count continues from the last mark, which keeps a long line from taking quadratic time.
    const auto offset = std::min(static_cast<std::size_t>(mark.pos), text_.size());
    if (mark.line != counted_.line || offset < counted_.offset) {
      const std::size_t line_start = offset - std::min<std::size_t>(offset, mark.column);
      counted_ = {.line = mark.line, .offset = line_start, .characters = 0};
    }
    counted_.characters +=
        count_characters(text_.substr(counted_.offset, offset - counted_.offset));
    counted_.offset = offset;
    return {mark.line + 1, static_cast<int>(counted_.characters) + 1};
  }

  void OnDocumentStart(const YAML::Mark& mark) override {
    document_start_ = position(mark);
    // Each document numbers its anchors anew.
    anchors_.clear();
  }
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    finish(begin(Kind::null, mark, "", anchor));
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) {
      throw Refusal(position(mark), "this alias is inside the value that it names",
                    "Remove the alias.");
    }
    alias_bytes_ += found->second.weight;
    if (alias_bytes_ > max_alias_bytes) {
      throw Refusal(position(mark), "its aliases expand to more than 4MiB", "Use fewer aliases.");
    }
    if (open_.size() + found->second.height > max_depth) refuse_depth(position(mark));
    attach(found->second);
  }
  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    Open scalar = begin(Kind::scalar, mark, tag, anchor);
    if (!is_utf8(value) || value.find('\0') != std::string::npos) {
      throw Refusal(scalar.node->at, "an escape in this text gives NUL or invalid UTF-8",
                    "Remove the escape, or write the character itself.");
    }
    scalar.node->text = value;
    scalar.weight += value.size();
    finish(std::move(scalar));
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    push(begin(Kind::list, mark, tag, anchor));
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    push(begin(Kind::map, mark, tag, anchor));
  }
  void OnSequenceEnd() override { finish(pop()); }
  void OnMapEnd() override {
    Open map = pop();
    make_entries(*map.node);
    finish(std::move(map));
  }

  [[nodiscard]] Position document_start() const { return document_start_; }

 private:
  // A node that is still being built. Its weight is its size in bytes with all aliases expanded,
  // and its height is the number of levels below it.
  struct Open {
    std::shared_ptr<Node> node;
    YAML::anchor_t anchor;
    std::size_t weight = node_weight;
    std::size_t height = 0;
  };
  struct Finished {
    NodePtr node;
    std::size_t weight;
    std::size_t height;
  };

  Open begin(Kind kind, const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor) {
    auto node = std::make_shared<Node>();
    node->kind = kind;
    node->at = position(mark);
    // yaml-cpp gives the tags "?" and "!" to nodes that have none.
    if (tag.size() > 1) node->tag = tag;
    return {std::move(node), anchor};
  }
  void push(Open container) {
    if (open_.size() == max_depth) refuse_depth(container.node->at);
    open_.push_back(std::move(container));
  }
  Open pop() {
    Open last = std::move(open_.back());
    open_.pop_back();
    return last;
  }
  void finish(Open done) {
    const Finished finished{std::move(done.node), done.weight, done.height};
    if (done.anchor != YAML::NullAnchor) anchors_[done.anchor] = finished;
    attach(finished);
  }
  void attach(const Finished& child) {
    if (open_.empty()) {
      root_ = child.node;
      return;
    }
    Open& parent = open_.back();
    parent.node->items.push_back(child.node);
    parent.weight += child.weight;
    parent.height = std::max(parent.height, child.height + 1);
  }

  [[nodiscard]] bool is_reset(const Entry& entry) const {
    return dialect_ == Dialect::compose && entry.value->tag == "!reset";
  }

  // A map's keys and values are gathered alternately in `items`. This turns them into entries, and
  // then adds the entries of the maps that `<<` names, unless their keys are taken.
  void make_entries(Node& map) const {
    const std::vector<NodePtr> items = std::move(map.items);
    map.items.clear();
    std::unordered_set<std::string_view> seen;
    std::vector<NodePtr> merged;
    bool merges_list = false;
    for (std::size_t at = 0; at + 1 < items.size(); at += 2) {
      const NodePtr& key = items[at];
      const NodePtr& value = items[at + 1];
      if (key->kind != Kind::scalar) {
        throw Refusal(key->at, "this key is not text", "Write a word before the colon.");
      }
      const bool is_new = seen.insert(key->text).second;
      if (!is_new) {
        throw Refusal(key->at, fmt::format("the key {} is repeated", quote(key->text)),
                      "Keep one of the two.");
      }
      if (key->text != "<<") {
        map.entries.push_back({key, value});
      } else if (value->kind == Kind::list) {
        merged = value->items;
        merges_list = true;
      } else {
        merged = {value};
      }
    }
    // Compose removes a key that has !reset before it merges, so that key hides no merged one.
    for (const Entry& own : map.entries) {
      if (is_reset(own)) seen.erase(own.key->text);
    }
    for (const NodePtr& source : merged) {
      if (source->kind != Kind::map) {
        throw Refusal(source->at, "'<<' merges maps, and this is none", "Name a map's anchor.");
      }
      for (const Entry& entry : source->entries) {
        if (is_reset(entry)) {
          // In a list of merged maps, Compose's !reset resets nothing.
          if (!merges_list) map.entries.push_back(entry);
          continue;
        }
        const bool is_new = seen.insert(entry.key->text).second;
        if (is_new) map.entries.push_back(entry);
      }
    }
  }

  std::string_view text_;
  Dialect dialect_;
  // position() has counted this many characters between the start of the line and the offset.
  struct {
    int line = -1;
    std::size_t offset = 0;
    std::size_t characters = 0;
  } counted_;
  Position document_start_;
  NodePtr root_;
  std::vector<Open> open_;
  std::map<YAML::anchor_t, Finished> anchors_;
  std::size_t alias_bytes_ = 0;
};

NodePtr read_only_document(YAML::Parser& parser, Builder& builder) {
  if (!parser.HandleNextDocument(builder)) return std::make_shared<const Node>();
  NodePtr root = builder.take();
  if (parser.HandleNextDocument(builder)) {
    // One empty document may follow, as it does after a closing "---".
    const bool second_is_empty = builder.take()->kind == Kind::null;
    const bool has_more_input = static_cast<bool>(parser);
    if (!second_is_empty || has_more_input) {
      throw Refusal(builder.document_start(), "a second document starts here",
                    "Keep one YAML document in a file.");
    }
  }
  return root;
}

std::vector<NodePtr> read_all_documents(YAML::Parser& parser, Builder& builder) {
  std::vector<NodePtr> documents;
  Position previous_start{0, 0};
  for (int count = 1; parser.HandleNextDocument(builder); ++count) {
    const Position start = builder.document_start();
    // At a stray comma, yaml-cpp gives empty documents for ever without moving on.
    if (start.line == previous_start.line && start.column == previous_start.column) {
      throw Refusal(start, "invalid YAML: nothing can start with this character", "Remove it.");
    }
    if (count > max_documents) {
      throw Refusal(start, "it has more than 10,000 documents", "Split the file.");
    }
    previous_start = start;
    NodePtr root = builder.take();
    if (root->kind != Kind::null) documents.push_back(std::move(root));
  }
  return documents;
}

// Checks the text, lets `read` take documents from a parser, and turns exceptions into a Problem.
template <class Result>
tl::expected<Result, Problem> run_parser(std::string_view text, Dialect dialect,
                                         Result (*read)(YAML::Parser&, Builder&)) {
  Builder builder(text, dialect);
  try {
    check_bytes(text);
    check_brackets(text);
    // yaml-cpp lets an unclosed quote swallow the rest of a file that ends in a newline. With this
    // comment line appended, it reports an error.
    std::istringstream stream(std::string(text) + "\n#");
    YAML::Parser parser(stream);
    return read(parser, builder);
  } catch (const Refusal& refusal) {
    const std::string fix = with_no_break_space_hint(refusal.fix, text);
    return tl::unexpected(Problem{refusal.at, refusal.what(), fix});
  } catch (const YAML::Exception& error) {
    const bool past_end = std::cmp_greater_equal(error.mark.pos, text.size());
    const std::size_t end_of_last_line = text.find_last_not_of("\r\n") + 1;
    const Position at =
        past_end ? position_of(text, end_of_last_line) : builder.position(error.mark);
    const std::string fix =
        with_no_break_space_hint("Indent with spaces, and close every quote and bracket.", text);
    return tl::unexpected(Problem{at, "invalid YAML: " + printable(error.msg), fix});
  }
}

}  // namespace

const Node* find(const Node& map, std::string_view key) {
  for (const Entry& entry : map.entries) {
    if (entry.key->text == key) return entry.value.get();
  }
  return nullptr;
}

tl::expected<NodePtr, Problem> parse(std::string_view text) {
  return run_parser(text, Dialect::plain, read_only_document);
}

tl::expected<std::vector<NodePtr>, Problem> parse_documents(std::string_view text) {
  return run_parser(text, Dialect::compose, read_all_documents);
}

tl::expected<NodePtr, Problem> parse_stored(std::string_view bytes) {
  const auto text = decode_stored_text(bytes);
  if (!text) return tl::unexpected(Problem{Position{}, text.error().message, text.error().fix});
  return parse(*text);
}

}  // namespace mayfly::yaml
