#pragma once

#include <vector>

#include "base/json.hpp"
#include "mayfly/policy.hpp"

// Judge0's numbers for languages and statuses.
namespace mayfly::compat::judge0 {

struct Language {
  int id;
  const char* policy_name;
  const char* display_name;
};

/// Those of Judge0's languages that the policy has.
[[nodiscard]] std::vector<Language> languages_of(const Policy& policy);
[[nodiscard]] Json language_json(const Language& language);

enum StatusId {
  in_queue = 1,
  processing,
  accepted,
  wrong_answer,
  time_limit_exceeded,
  compilation_error,
  sigsegv,
  sigxfsz,
  sigfpe,
  sigabrt,
  non_zero_exit_code,
  other_runtime_error,
  internal_error,
  exec_format_error
};

[[nodiscard]] Json status_json(int id);

}  // namespace mayfly::compat::judge0
