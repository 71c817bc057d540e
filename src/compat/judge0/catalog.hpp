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

/// Judge0 comes in two editions, whose languages have different ids.
enum class Edition { ce, extra_ce };
[[nodiscard]] Edition edition_of(const Language& language);

/// The ids, of both editions, for the languages that the policy has. Judge0 has an id for each
/// version of a language. Here they all mean the policy's version.
[[nodiscard]] std::vector<Language> languages_of(const Policy& policy);
[[nodiscard]] Json language_json(const Language& language);
/// Adds the file and the commands that the policy sets for the language.
[[nodiscard]] Json language_details_json(const Language& language, const Policy& policy);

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
