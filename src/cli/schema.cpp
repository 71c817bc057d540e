#include "policy/schema.hpp"

#include "cli/command.hpp"

namespace mayfly::cli {
namespace {

Expected<int> print_schema(const std::vector<std::string>& /*rest*/) {
  print(dump(policy_schema(), /*indent=*/2));
  return 0;
}

}  // namespace

Command schema_command() {
  return {.name = "schema",
          .help = "Print the policy format's JSON Schema, for editors",
          .options = {},
          .run = print_schema};
}

}  // namespace mayfly::cli
