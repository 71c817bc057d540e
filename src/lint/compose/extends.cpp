#include "lint/compose/extends.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "base/text.hpp"
#include "lint/compose/list_items.hpp"
#include "lint/compose/merge.hpp"
#include "lint/paths.hpp"
#include "lint/value.hpp"

namespace mayfly::linter {
namespace {

void spend_on_copy(const Tree& tree, Budget& budget) {
  budget.spend_on_values(1);
  budget.spend_on_text(tree.key.size() + tree.text.size());
  for (const Tree& child : tree.children) spend_on_copy(child, budget);
}

// The services of one document, and their resets, by name. It points into the document.
struct ServiceIndex {
  explicit ServiceIndex(Document& document) {
    if (Tree* const section = document.values.find("services")) {
      for (Tree& service : section->children) services.emplace(service.key, &service);
    }
    if (const Tree* const section = document.resets.find("services")) {
      for (const Tree& reset : section->children) resets.emplace(reset.key, &reset);
    }
  }

  std::unordered_map<std::string, Tree*> services;
  std::unordered_map<std::string, const Tree*> resets;
};

class Extender {
 public:
  Extender(const Variables& variables, ProjectFiles& files)
      : variables_(variables), files_(files) {}

  void extend(Tree& service, const ServiceIndex& index) {
    // Taking the key out marks the service as done, whatever becomes of it.
    const std::optional<Tree> extends = service.take("extends");
    if (!extends) return;

    chain_.push_back(&service);
    const Tree* const base = find_base(Value(*extends, files_.model()), index);
    chain_.pop_back();
    if (base == nullptr || !base->is_map()) return;

    spend_on_copy(*base, files_.budget());
    Tree merged = *base;
    if (const auto resets = index.resets.find(service.key); resets != index.resets.end()) {
      apply_resets(merged, *resets->second, files_.budget());
    }
    merge_services(merged, service, files_.budget());
    service.children = std::move(merged.children);
  }

 private:
  // Returns the service that `extends` names, with its own `extends` applied, or nullptr.
  const Tree* find_base(const Value& extends, const ServiceIndex& own_index) {
    if (!extends) return nullptr;
    const Value name = extends["service"];
    if (!name) {
      extends.report_expected("a service's name, or a map with 'service' and perhaps 'file'");
      return nullptr;
    }
    if (contains(name.text(), unknown_text)) {
      files_.report_unchecked({"extended service", name.located_text(), ""},
                              "its name has a variable that is not set",
                              "Give the variable a default, or set it in .env or with --env-file.");
      return nullptr;
    }
    const Value file = extends["file"];
    const ServiceIndex* const index = file ? index_of_file(file) : &own_index;
    if (index == nullptr) return nullptr;

    const auto found = index->services.find(name.text());
    if (found == index->services.end()) {
      files_.report_invalid(name.place(),
                            "there is no service " + quote(name.text()) + " to extend",
                            "Correct the name, or add 'file'.");
      return nullptr;
    }
    Tree& base = *found->second;
    if (std::ranges::count(chain_, &base) > 0) {
      files_.report_invalid(name.place(), "the service " + quote(base.key) + " extends itself",
                            "Remove one 'extends' of the cycle.");
      return nullptr;
    }
    if (chain_.size() > max_chain_length) {
      throw ProjectTooLarge("the project has a chain of more than 32 'extends'");
    }
    extend(base, *index);
    return &base;
  }

  const ServiceIndex* index_of_file(const Value& reference) {
    const std::string key = path_from(reference.folder(), reference.text());
    if (const auto known = indexes_.find(key); known != indexes_.end()) return &known->second;

    const auto path =
        files_.resolve({"extended file", reference.located_text(), reference.folder()});
    SourceFile* const file = path ? files_.open(*path, reference.place()) : nullptr;
    if (file == nullptr) return nullptr;
    const SourceFile::Documents& roots = file->documents();
    if (!roots) {
      // The file can be any on the machine, so the finding is at the reference and shows no line.
      const Problem& problem = roots.error();
      files_.report_invalid(reference.place(),
                            fmt::format("cannot read {} at line {}: {}", quote(reference.text()),
                                        problem.at.line, problem.message),
                            problem.fix);
      return nullptr;
    }
    Document& document = documents_[key];
    document = merge_documents(*roots, files_.describe(*file, folder_of(*path)));
    return &indexes_.try_emplace(key, document).first->second;
  }

  Document merge_documents(const std::vector<yaml::NodePtr>& roots, const TreeFile& file) {
    Document merged;
    for (const yaml::NodePtr& root : roots) {
      Document document = read_document(*root, file, variables_, files_.budget());
      lay_over(merged.values, std::move(document.values), document.resets, files_.budget());
      merged.resets = std::move(document.resets);
    }
    normalize_env_file_paths(merged.values);
    return merged;
  }

  const Variables& variables_;
  ProjectFiles& files_;
  std::vector<const Tree*> chain_;  // The services whose bases are being looked up.
  // The key of these two is an extended file's path.
  std::map<std::string, Document> documents_;
  std::map<std::string, ServiceIndex> indexes_;
};

}  // namespace

void apply_extends(Document& document, const Variables& variables, ProjectFiles& files) {
  Tree* const services = document.values.find("services");
  const auto has_extends = [](const Tree& service) { return service.find("extends") != nullptr; };
  if (services == nullptr || std::ranges::none_of(services->children, has_extends)) return;
  const ServiceIndex index(document);
  Extender extender(variables, files);
  for (Tree& service : services->children) extender.extend(service, index);
}

}  // namespace mayfly::linter
