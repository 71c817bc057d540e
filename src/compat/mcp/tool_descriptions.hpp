#pragma once

#include <cstddef>

#include "base/json.hpp"
#include "mayfly/policy.hpp"
#include "mayfly/session.hpp"

// The entries of tools/list, from which a model learns how to call the tools.
namespace mayfly::compat::mcp {

constexpr const char* run_code_name = "run_code";
constexpr const char* read_file_name = "read_file";

/// How many files one call of run_code can bring.
constexpr std::size_t max_given_files = 100;

/// The entry tells the model the policy's limits.
[[nodiscard]] Json describe_run_code(const Policy& policy, const SessionOptions& sessions);
[[nodiscard]] Json describe_read_file();

}  // namespace mayfly::compat::mcp
