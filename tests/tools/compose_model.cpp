// Prints the linter's model of a Compose project as JSON, for
// integration/test_lint_differential.py. Usage: compose_model FOLDER [FILE...]
//
// As with `docker compose -f`, the files are named from the folder. Without any, the ones that
// Compose would choose are read.

#include <iostream>
#include <string>
#include <vector>

#include "base/json.hpp"
#include "lint/compose/default_files.hpp"
#include "lint/compose/listed_files.hpp"
#include "lint/compose/project.hpp"
#include "lint/paths.hpp"

namespace mayfly::linter {
namespace {

Json describe(const std::string& text) { return text; }

Json describe(const Mount& mount) {
  return {{"source", mount.source},
          {"folder", mount.folder},
          {"target", mount.target},
          {"read_only", mount.read_only}};
}

Json describe(const Tmpfs& tmpfs) { return {{"path", tmpfs.path}, {"size", tmpfs.size}}; }

Json describe(const Variable& variable) {
  return {{"name", variable.name}, {"value", variable.value}};
}

Json describe(const Port& port) {
  return {{"address", port.address}, {"first", port.first}, {"last", port.last}};
}

Json describe(const StepRight& right) {
  const char* kind = "privileged";
  if (right.kind == StepRight::Kind::root) kind = "root";
  if (right.kind == StepRight::Kind::host_network) kind = "host_network";
  return {{"step", right.step}, {"kind", kind}};
}

Json describe(const Problem& problem) { return problem.message; }

Json describe(const Unchecked& unchecked) { return unchecked.message; }

template <class T>
Json describe_each(const std::vector<Located<T>>& items) {
  Json list = Json::array();
  for (const Located<T>& item : items) list.push_back(describe(item.value));
  return list;
}

Json describe(const Container& container) {
  return {{"privileged", container.privileged.value},
          {"read_only", container.read_only.value},
          {"no_new_privileges", container.no_new_privileges.value},
          {"drops_all_capabilities", container.drops_all_capabilities.value},
          {"network", container.network.value},
          {"user", container.user.value},
          {"memory", container.memory.value},
          {"memory_and_swap", container.memory_and_swap.value},
          {"nano_cpus", container.nano_cpus.value},
          {"processes", container.processes.value},
          {"shm", container.shm.value},
          {"host_mounts", describe_each(container.host_mounts)},
          {"volumes", describe_each(container.volumes)},
          {"tmpfs", describe_each(container.tmpfs)},
          {"env", describe_each(container.env)},
          {"devices", describe_each(container.devices)},
          {"host_namespaces", describe_each(container.host_namespaces)},
          {"capabilities", describe_each(container.capabilities)},
          {"unconfined", describe_each(container.unconfined)},
          {"runtimes", describe_each(container.runtimes)},
          {"images", describe_each(container.images)},
          {"ports", describe_each(container.ports)},
          {"step_rights", describe_each(container.step_rights)},
          {"host_programs", describe_each(container.host_programs)}};
}

Json describe(const Model& model) {
  Json services = Json::object();
  for (const Container& container : model.containers) {
    services[container.service.value_or("")] = describe(container);
  }
  return {{"services", services},
          {"problems", describe_each(model.problems)},
          {"unchecked", describe_each(model.unchecked)}};
}

int print_model(const std::string& folder, const std::vector<std::string>& names) {
  Sources sources;
  ComposeProject project{.files = {}, .checked_folder = work_tree_or_self(folder)};
  for (const std::string& name : names) project.files.push_back(path_from(folder, name));
  if (project.files.empty()) {
    project.files = listed_compose_files(folder + "/.env", project, sources).files;
    if (!project.files.empty()) project.start_folder = folder;
  }
  if (project.files.empty()) project.files = default_compose_files(folder);
  if (project.files.empty()) {
    std::cerr << folder << " has no Compose file\n";
    return 2;
  }
  std::cout << dump(describe(from_compose(project, sources))) << '\n';
  return 0;
}

}  // namespace
}  // namespace mayfly::linter

int main(int argc, char** argv) {
  if (argc < 2) {
    std::cerr << "Usage: compose_model FOLDER [FILE...]\n";
    return 2;
  }
  try {
    const std::vector<std::string> names(argv + 2, argv + argc);
    return mayfly::linter::print_model(argv[1], names);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
