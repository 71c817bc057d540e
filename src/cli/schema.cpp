#include "policy/schema.hpp"

#include "cli/command.hpp"

namespace mayfly::cli {

Command schema_command() {
  return {
      "schema", "Print the policy format's JSON Schema, for editors", {}, [](const auto& /*rest*/) {
        print(dump(policy_schema(), 2));
        return 0;
      }};
}

}  // namespace mayfly::cli
