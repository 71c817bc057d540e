#pragma once

#include <optional>
#include <span>
#include <string>

#include "base/json.hpp"
#include "mayfly/result.hpp"
#include "policy/spec.hpp"
#include "server/adapters/reader.hpp"

namespace mayfly::server::judge0 {

struct Language {
  int id;
  const char* policy_name;
  const char* name;
};

/// Judge0's ids. One is offered where the policy has a language of that name.
[[nodiscard]] std::span<const Language> languages();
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
  nzec,
  other,
  internal_error,
  exec_format_error
};
[[nodiscard]] Json status_json(int id);

/// A submission as it was asked for. Its record has every field that a client can ask for, with
/// text as exact bytes.
struct Submission {
  Request request;
  Json record;
  bool redirect_stderr = false;
};

/// What is wrong with it is the reader's complaint.
[[nodiscard]] Submission read_submission(Reader& reader, const PolicySpec& policy, bool base64);

/// The fields that a run's end sets. `output` is both streams as they came.
[[nodiscard]] Json verdict(const Submission& submission, Expected<Result> result,
                           const std::string& output);

/// The names that a `fields` parameter stands for.
[[nodiscard]] Expected<std::vector<std::string>> read_fields(const std::string& parameter);
/// None if some text is not UTF-8, and is not to be base64.
[[nodiscard]] std::optional<Json> shown(const Json& record, const std::vector<std::string>& fields,
                                        bool base64);

}  // namespace mayfly::server::judge0
