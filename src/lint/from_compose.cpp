#include <deque>
#include <filesystem>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "base/files.hpp"
#include "base/stored_text.hpp"
#include "base/text.hpp"
#include "lint/compose_service.hpp"

namespace mayfly::linter {
namespace {

namespace fs = std::filesystem;

// This bound also ends a chain of services that extend each other in a cycle.
constexpr int max_extends_depth = 16;

// Reads the services of a Compose file, and follows their `extends` into other files.
class ComposeReader {
 public:
  Model read(const yaml::Node& root_node, const std::string& file) {
    const Value root = add_file(file, &root_node);
    const yaml::Node* services = yaml::find(root_node, "services");
    for (const yaml::Entry& entry : services->entries) {
      const std::string& name = entry.key->text;
      const Place start{file, entry.key->at};
      Container container(start);
      container.service = name;
      container.subject = "service " + quote(name);
      container.runtimes.push_back({"", start});
      const Value service(root.file(), entry.value.get(), name);
      read_with_bases(service, root, container, /*depth=*/0);
      model_.containers.push_back(std::move(container));
    }
    return std::move(model_);
  }

 private:
  void read_with_bases(const Value& service, const Value& root, Container& container, int depth) {
    if (const Value extends = service["extends"]) read_base(extends, root, container, depth);
    read_compose_service(service, root, container);
  }

  // `extends` is either a service's name, or a map with `service` and perhaps `file`.
  void read_base(const Value& extends, const Value& root, Container& container, int depth) {
    const bool names_file = extends.is_map() && extends["file"];
    const Value base_root = names_file ? load_file(extends["file"]) : root;
    const std::string base_name = extends.is_map() ? extends["service"].text() : extends.text();
    const Value base = base_root["services"][base_name];
    if (!base || depth >= max_extends_depth) {
      extends.report_expected("a service that can be read and does not extend itself");
      return;
    }
    read_with_bases(base, base_root, container, depth + 1);
  }

  // Returns the top of the file that `extends` names. It is absent if the file cannot be parsed.
  Value load_file(const Value& reference) {
    const fs::path path = fs::path(reference.file().name).parent_path() / reference.text();
    const std::string name = path.lexically_normal();
    const auto loaded = roots_.find(name);
    if (loaded != roots_.end()) return loaded->second;

    // Reading anything but a regular file, such as a pipe, could block for ever.
    std::error_code ignored;
    std::string bytes;
    if (fs::is_regular_file(path, ignored)) bytes = read_file(name, max_file_size).value_or("");
    const auto text = decode_stored_text(bytes).and_then(to_utf8);
    if (!text) {
      report_undecodable(reference, text.error());
      return add_file(name, nullptr);
    }
    trees_.push_back(yaml::parse(*text).value_or(nullptr));
    return add_file(name, trees_.back().get());
  }

  void report_undecodable(const Value& reference, const Error& error) {
    const Place place = reference.place();
    Problem problem{.at = place.at,
                    .message = "cannot decode " + quote(reference.text()) + ": " + error.message,
                    .fix = error.fix};
    model_.problems.push_back({std::move(problem), place});
  }

  Value add_file(const std::string& name, const yaml::Node* root_node) {
    files_.push_back({name, Value::Dialect::compose, model_});
    Value root(files_.back(), root_node, "the file");
    roots_.emplace(name, root);
    return root;
  }

  Model model_;
  // Values point into these two. A deque keeps its elements in place as it grows.
  std::deque<Value::File> files_;
  std::vector<yaml::NodePtr> trees_;
  std::map<std::string, Value> roots_;
};

}  // namespace

Model from_compose(const yaml::Node& root, const std::string& file) {
  return ComposeReader().read(root, file);
}

}  // namespace mayfly::linter
