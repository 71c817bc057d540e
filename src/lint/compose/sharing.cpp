#include "lint/compose/sharing.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <string>

#include "base/text.hpp"
#include "lint/container_settings.hpp"

namespace mayfly::linter {
namespace {

constexpr std::string_view service_prefix = "service:";

class Sharing {
 public:
  Sharing(const std::vector<Value>& services, std::vector<Container>& containers, Budget& budget)
      : services_(services),
        containers_(containers),
        budget_(budget),
        is_visited_(services.size()) {
    for (const Container& container : containers) {
      index_of_name_.emplace(container.service.value_or(""), index_of_name_.size());
    }
  }

  // Compose refuses a cycle. Here it ends at the service that was visited first.
  void complete(std::size_t index, std::size_t depth) {
    if (is_visited_[index]) return;
    is_visited_[index] = true;
    if (depth > max_chain_length) {
      throw ProjectTooLarge("the project has a chain of more than 32 services that share settings");
    }
    const std::set<std::string> own_targets = mount_targets(containers_[index]);
    for (const Value& source : services_[index]["volumes_from"].items()) {
      take_mounts(source, own_targets, containers_[index], depth);
    }
    for (const auto& [key, name] : namespace_settings) {
      join_namespace(services_[index][key], name, containers_[index], depth);
    }
  }

 private:
  // Returns the named service with all that it takes from others, or nullptr.
  const Container* completed(std::string_view name, std::size_t depth) {
    const auto found = index_of_name_.find(name);
    if (found == index_of_name_.end()) return nullptr;
    complete(found->second, depth + 1);
    return &containers_[found->second];
  }

  // The source is "SERVICE[:ro]" or "container:NAME[:ro]". A service's own mounts win.
  void take_mounts(const Value& source, const std::set<std::string>& own_targets,
                   Container& container, std::size_t depth) {
    const std::string text = source.text();
    const auto parts = split(text, ':');
    const bool names_container = parts.size() > 1 && parts[0] == "container";
    const Container* const owner = names_container ? nullptr : completed(parts[0], depth);
    if (owner == &container) return;
    if (owner == nullptr) {
      add_unknown("volumes_from", source.place(), container);
      return;
    }

    const auto copy = [&](const std::vector<Located<Mount>>& from,
                          std::vector<Located<Mount>>& to) {
      for (Located<Mount> mount : from) {
        budget_.spend_on_values(1);
        budget_.spend_on_text(mount.value.source.size() + mount.value.target.size());
        if (own_targets.contains(mount.value.target)) continue;
        if (parts.back() == "ro") mount.value.read_only = true;
        // The substitution stays, because it says whether the path holds a secret.
        mount.place.file = source.place().file;
        mount.place.at = source.place().at;
        to.push_back(std::move(mount));
      }
    };
    copy(owner->host_mounts, container.host_mounts);
    copy(owner->volumes, container.volumes);
  }

  void join_namespace(const Value& mode, const char* name, Container& container,
                      std::size_t depth) {
    const std::string text = mode.text();
    if (!text.starts_with(service_prefix)) return;
    const Container* const owner = completed(text.substr(service_prefix.size()), depth);
    if (owner == nullptr) {
      add_unknown(mode.key(), mode.place(), container);
      return;
    }
    const auto is_this_one = [name](const Text& shared) { return shared.value == name; };
    if (std::ranges::any_of(owner->host_namespaces, is_this_one)) {
      container.host_namespaces.push_back({name, mode.place()});
    }
  }

  const std::vector<Value>& services_;
  std::vector<Container>& containers_;
  Budget& budget_;
  std::vector<bool> is_visited_;
  std::map<std::string, std::size_t, std::less<>> index_of_name_;
};

}  // namespace

void add_shared_settings(const std::vector<Value>& services, std::vector<Container>& containers,
                         Budget& budget) {
  Sharing sharing(services, containers, budget);
  for (std::size_t index = 0; index < services.size(); ++index) {
    sharing.complete(index, /*depth=*/0);
  }
}

}  // namespace mayfly::linter
