#pragma once

#include <map>
#include <string>

#include "lint/compose/project_files.hpp"
#include "lint/value.hpp"

/// Readers that turn a service of a merged Compose project into a Container.
namespace mayfly::linter {

/// What a project declares in one of its top-level sections, by name.
class Declarations {
 public:
  explicit Declarations(const Value& section);
  /// Returns nullptr if nothing of that name is declared, or if the declaration is empty.
  [[nodiscard]] const Value* find(const std::string& name) const;

 private:
  std::map<std::string, Value, std::less<>> values_;
};

/// What a service can refer to.
struct ServiceContext {
  Declarations volumes;
  Declarations networks;
  Declarations secrets;
  Declarations configs;
  const Variables& variables;
  ProjectFiles& files;
};

/// Reads everything apart from what the service takes from other services.
void read_service(const Value& service, const ServiceContext& context, Container& container);

// read_service calls these two.
void read_service_mounts(const Value& service, const ServiceContext& context, Container& container);
void read_service_environment(const Value& service, const ServiceContext& context,
                              Container& container);

}  // namespace mayfly::linter
