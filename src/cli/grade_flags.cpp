#include "cli/grade_flags.hpp"

#include <fmt/core.h>

#include <charconv>
#include <cmath>
#include <filesystem>

#include "base/crypto.hpp"
#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "cli/request_files.hpp"
#include "cli/run_request.hpp"
#include "request/limits.hpp"

namespace mayfly::cli {
namespace {

Expected<void> add_time_field(Json& fields, const std::string& field, std::string_view flag,
                              const std::optional<std::string>& text) {
  if (!text) return {};
  const auto time = duration_flag(flag, *text);
  if (!time) return failure(time);
  fields[field] = time->count();
  return {};
}

Expected<void> add_limit_fields(Json& fields, const GradeFlags& flags) {
  auto timeout = add_time_field(fields, "timeout_ms", "--timeout", flags.timeout);
  if (!timeout) return timeout;
  auto cpu_time = add_time_field(fields, "cpu_time_ms", "--cpu-time", flags.cpu_time);
  if (!cpu_time) return cpu_time;
  if (!flags.memory) return {};
  const auto memory = parse_size(*flags.memory);
  if (!memory) {
    return fail("usage", fmt::format("--memory is {}, which is not a size", quote(*flags.memory)),
                "Give it a unit, as in 128MiB.");
  }
  fields["memory_bytes"] = memory->count;
  return {};
}

Expected<double> parse_tolerance(const std::string& text) {
  double number = 0;
  const char* end = text.data() + text.size();
  const auto parsed = std::from_chars(text.data(), end, number);
  const bool is_number = parsed.ec == std::errc() && parsed.ptr == end && std::isfinite(number);
  if (is_number && number >= 0) return number;
  return fail("usage",
              fmt::format("--tolerance is {}, which is not a number of 0 or more", quote(text)),
              "Give one such as 1e-6 or 0.001.");
}

Expected<void> add_judging_fields(Json& fields, const GradeFlags& flags, const Policy& policy) {
  if (flags.compare) {
    if (!is_one_of(*flags.compare, "lines tokens exact")) {
      return fail("usage", "--compare cannot be " + quote(*flags.compare),
                  "Use lines, tokens or exact.");
    }
    fields["compare"] = *flags.compare;
  }
  if (flags.tolerance) {
    const auto tolerance = parse_tolerance(*flags.tolerance);
    if (!tolerance) return failure(tolerance);
    fields["tolerance"] = *tolerance;
  }
  if (flags.checker) {
    auto checker = read_program(*flags.checker, std::nullopt, flags, policy);
    if (!checker) return failure(checker);
    fields["checker"] = std::move(*checker);
  }
  if (flags.stop_at_first_failure) fields["stop_at_first_failure"] = true;
  return {};
}

// A batch's input is left out of a folder's files, so it goes in only if it is named itself.
Expected<void> check_answers_stay_outside(const GradeFlags& flags) {
  for (const std::string& given : flags.files) {
    std::error_code ignored;
    const bool is_batch_input =
        !flags.cases && flags.file && std::filesystem::equivalent(given, *flags.file, ignored);
    const bool has_problems = flags.problems && includes_file(given, *flags.problems);
    if (!is_batch_input && !has_problems) continue;
    return fail("usage",
                fmt::format("--file {} would let the solutions read the answers in {}",
                            quote(given), quote(has_problems ? *flags.problems : *flags.file)),
                "Name only the files that the solutions need.");
  }
  return {};
}

Expected<void> add_file_fields(Json& fields, const GradeFlags& flags, const Policy& policy) {
  if (auto hidden = check_answers_stay_outside(flags); !hidden) return hidden;
  // A server checks the files against its own policy.
  const Bytes workspace{policy.workspace_bytes()};
  const Bytes room = flags.server ? max_request_size : std::min(workspace, max_request_size);
  // The checker and the results of other solutions can give the answers away.
  const std::vector<std::string> left_out{flags.file.value_or(""), flags.checker.value_or(""),
                                          flags.out.value_or("")};
  const auto files = read_request_files(flags.files, left_out, room);
  if (!files) return failure(files);
  for (const File& file : *files) {
    fields["files"].push_back({{"path", file.path}, {"content_base64", to_base64(file.content)}});
  }
  return {};
}

}  // namespace

Expected<GradeSettings> read_grade_settings(const GradeFlags& flags) {
  const auto retry_for = duration_flag("--retry-for", flags.retry_for);
  if (!retry_for) return failure(retry_for);
  const auto policy = Policy::load(flags.server ? "default" : flags.policy.value_or("default"));
  if (!policy) return failure(policy);

  Json fields = Json::object();
  if (flags.server && flags.policy) fields["policy"] = *flags.policy;
  if (flags.language) fields["language"] = *flags.language;
  const auto limits = add_limit_fields(fields, flags);
  if (!limits) return failure(limits);
  const auto judging = add_judging_fields(fields, flags, *policy);
  if (!judging) return failure(judging);
  const auto files = add_file_fields(fields, flags, *policy);
  if (!files) return failure(files);
  return GradeSettings{.policy = *policy, .fields = std::move(fields), .retry_for = *retry_for};
}

Expected<Json> read_program(const std::string& path, const std::optional<std::string>& language,
                            const GradeFlags& flags, const Policy& policy) {
  const auto code = read_source(path);
  if (!code) return failure(code);
  // JSON has no way to send other bytes, and replacing them could change the program.
  if (flags.server && !is_utf8(*code)) {
    return fail("invalid_request", quote(path) + " is not UTF-8, which a server needs",
                "Save it as UTF-8.");
  }
  const auto name = language ? language : language_of(path, spec_of(policy));
  if (!name) {
    return fail("usage", fmt::format("the ending of {} names no known language", quote(path)),
                fmt::format("Rename it, or give --language for a solution. The languages are: {}.",
                            join(policy.languages())));
  }
  return Json{{"code", *code}, {"language", *name}};
}

bool includes_file(const std::string& given, const std::string& file) {
  std::error_code ignored;
  const std::filesystem::path relative = std::filesystem::relative(file, given, ignored);
  return !relative.empty() && *relative.begin() != "..";
}

Expected<std::unique_ptr<batch::Grader>> make_grader(const GradeFlags& flags, const Policy& policy,
                                                     std::size_t pool_size) {
  if (flags.server) return batch::make_server_grader(*flags.server, environment("MAYFLY_API_KEY"));
  auto options = flags.engine.options();
  if (!options) return failure(options);
  if (flags.audit == "") return fail("usage", "--audit is empty", "Name a file.");
  options->audit_file = flags.audit.value_or("");
  options->pool_size = pool_size;
  return batch::make_local_grader(policy, *options);
}

}  // namespace mayfly::cli
