#include "server/adapters/judge0/submission.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "base/crypto.hpp"
#include "base/text.hpp"
#include "server/adapters/translation.hpp"

namespace mayfly::server::judge0 {
namespace {

constexpr std::string_view usual_fields =
    "token,time,memory,stdout,stderr,compile_output,message,status";
constexpr std::string_view other_fields =
    "source_code,language_id,language,stdin,expected_output,status_id,created_at,finished_at,"
    "wall_time,exit_code,exit_signal,number_of_runs,cpu_time_limit,cpu_extra_time,wall_time_limit,"
    "memory_limit,stack_limit,max_processes_and_or_threads,max_file_size,compiler_options,"
    "enable_per_process_and_thread_time_limit,enable_per_process_and_thread_memory_limit,"
    "command_line_arguments,redirect_stderr_to_stdout,callback_url,additional_files,enable_network";
constexpr std::string_view encoded_fields =
    "source_code,stdin,expected_output,stdout,stderr,compile_output,message";

Json or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

// As a shell would, but that nothing is expanded.
std::vector<std::string> words_of(const std::string& line, Reader& reader) {
  std::vector<std::string> words;
  char open = 0;
  bool between = true;
  for (std::size_t at = 0; at < line.size(); ++at) {
    const char letter = line[at];
    const bool space = open == 0 && (letter == ' ' || letter == '\t' || letter == '\n');
    if (std::exchange(between, space) && !space) words.emplace_back();
    if (space) continue;
    if (letter == open || (open == 0 && (letter == '"' || letter == '\''))) {
      open = open == 0 ? letter : '\0';
    } else {
      const bool escape =
          letter == '\\' && at + 1 < line.size() &&
          (open == 0 || (open == '"' && contains("\"\\$`", line.substr(at + 1, 1))));
      words.back() += escape ? line[++at] : letter;
    }
  }
  if (open != 0) reader.complain("command_line_arguments", "has a quote that is not closed");
  return words;
}

// Judge0 documents an error for a limit above its own.
std::optional<double> read_limit(Reader& reader, const std::string& name, double most) {
  const auto value = reader.number(name);
  if (value > most) reader.complain(name, fmt::format("must be less than or equal to {}", most));
  if (value && *value <= 0) reader.complain(name, "must be greater than 0");
  return value;
}

std::string stripped(std::string_view text) {
  constexpr std::string_view space = " \t\r\n\v\f";
  std::string result;
  for (const std::string_view line : split(text, '\n'))
    result.append(line.substr(0, line.find_last_not_of(space) + 1)) += '\n';
  return result.erase(result.find_last_not_of(space) + 1);
}

int status_of(const Result& result, const Json& expected, const std::string& printed) {
  static const std::map<int, int> signals{
      {SIGSEGV, sigsegv}, {SIGXFSZ, sigxfsz}, {SIGFPE, sigfpe}, {SIGABRT, sigabrt}};
  if (result.stopped_compiling || result.status == Status::rejected) return compilation_error;
  if (result.status == Status::timeout) return time_limit_exceeded;
  if (result.status == Status::output_limit) return sigxfsz;
  if (result.status == Status::ok)
    return expected.is_null() || stripped(text_of(expected)) == stripped(printed) ? accepted
                                                                                  : wrong_answer;
  if (result.exit_code && !result.signal) return nzec;
  const auto known = signals.find(result.signal.value_or(SIGKILL));
  return known == signals.end() ? other : known->second;
}

}  // namespace

std::span<const Language> languages() {
  static constexpr std::array<Language, 10> all{{{46, "bash", "Bash"},
                                                 {50, "c", "C"},
                                                 {54, "cpp", "C++"},
                                                 {60, "go", "Go"},
                                                 {62, "java", "Java"},
                                                 {63, "javascript", "JavaScript"},
                                                 {71, "python", "Python"},
                                                 {72, "ruby", "Ruby"},
                                                 {73, "rust", "Rust"},
                                                 {74, "typescript", "TypeScript"}}};
  return all;
}

Json language_json(const Language& language) {
  return {{"id", language.id}, {"name", language.name}};
}

Json status_json(int id) {
  constexpr std::array names{"In Queue",
                             "Processing",
                             "Accepted",
                             "Wrong Answer",
                             "Time Limit Exceeded",
                             "Compilation Error",
                             "Runtime Error (SIGSEGV)",
                             "Runtime Error (SIGXFSZ)",
                             "Runtime Error (SIGFPE)",
                             "Runtime Error (SIGABRT)",
                             "Runtime Error (NZEC)",
                             "Runtime Error (Other)",
                             "Internal Error",
                             "Exec Format Error"};
  return {{"id", id}, {"description", names.at(id - 1)}};
}

Submission read_submission(Reader& reader, const PolicySpec& policy, bool base64) {
  Submission submission{{.policy = policy.name, .unwrap_fence = false},
                        Json::object(),
                        reader.flag("redirect_stderr_to_stdout")};
  Request& request = submission.request;
  Json& record = submission.record;
  for (const char* name : {"source_code", "stdin", "expected_output"}) {
    if (reader.has(name))
      record[name] = base64 ? reader.decoded(name, reader.text(name)) : reader.text(name);
  }
  request.code = text_of(record["source_code"]);
  request.stdin_data = text_of(record["stdin"]);
  if (trim(request.code).empty()) reader.complain("source_code", "can't be blank");
  const auto id = reader.number("language_id");
  const auto language = std::ranges::find_if(languages(), [&](const Language& one) {
    return id == one.id && policy.languages.contains(one.policy_name);
  });
  if (language == languages().end()) {
    reader.complain("language_id",
                    id ? fmt::format("language with id {} doesn't exist", *id) : "can't be blank");
    return submission;
  }
  request.language = language->policy_name;
  request.args = words_of(reader.text("command_line_arguments"), reader);
  request.network = reader.flag("enable_network");
  if (request.network && policy.network.allow.empty())
    reader.complain("enable_network", "enabling network is not allowed");
  for (const char* name : {"compiler_options", "additional_files", "callback_url"}) {
    if (!reader.text(name).empty()) reader.complain(name, "is not supported");
  }
  std::ignore = read_limit(reader, "number_of_runs", 1);
  const Millis most = policy.limits.timeout;
  const double seconds = to_millis(most) / 1000;
  const double kilobytes = static_cast<double>(policy.limits.memory.count) / kib;
  request.timeout = lowered(read_limit(reader, "wall_time_limit", seconds), most);
  request.cpu_time = lowered(read_limit(reader, "cpu_time_limit", seconds), most);
  record.update(
      {{"language_id", language->id},
       {"language", language_json(*language)},
       {"created_at", timestamp(std::chrono::system_clock::now())},
       {"status_id", in_queue},
       {"number_of_runs", 1},
       {"wall_time_limit", fmt::format("{}", to_millis(request.timeout.value_or(most)) / 1000)},
       {"cpu_time_limit", fmt::format("{}", to_millis(request.cpu_time.value_or(most)) / 1000)},
       {"memory_limit",
        static_cast<std::int64_t>(std::clamp(
            read_limit(reader, "memory_limit", kilobytes).value_or(kilobytes), 1.0, kilobytes))},
       {"command_line_arguments", or_null(reader.text("command_line_arguments"))},
       {"redirect_stderr_to_stdout", submission.redirect_stderr},
       {"enable_network", request.network}});
  return submission;
}

Json verdict(const Submission& submission, Expected<Result> result, const std::string& output) {
  Json fields{{"finished_at", timestamp(std::chrono::system_clock::now())}};
  if (!result) {
    fields.update({{"status_id", internal_error}, {"message", sentence(result.error())}});
    return fields;
  }
  judge_memory(*result, member(submission.record, "memory_limit").get<double>() * kib);
  const std::string& printed = submission.redirect_stderr ? output : result->stdout_data;
  const int status = status_of(*result, member(submission.record, "expected_output"), printed);
  const std::string compiler = result->compile_output.value_or("");
  fields.update(
      {{"status_id", status},
       {"compile_output",
        or_null(status == compilation_error ? compiler + why_stopped(*result) : compiler)}});
  if (status == compilation_error) return fields;
  const bool exited = result->exit_code && !result->signal;
  const int signal = result->signal.value_or(SIGKILL);
  const std::string message = status == time_limit_exceeded ? "Time limit exceeded"
                              : status == nzec
                                  ? fmt::format("Exited with error status {}", *result->exit_code)
                              : result->signal ? fmt::format("Caught fatal signal {}", signal)
                                               : why_stopped(*result);
  fields.update({{"stdout", or_null(printed)},
                 {"stderr", or_null(submission.redirect_stderr ? "" : result->stderr_data)},
                 {"time", fmt::format("{:.3f}", result->cpu_ms / 1000)},
                 {"wall_time", fmt::format("{:.3f}", result->wall_ms / 1000)},
                 {"memory", result->peak_memory_bytes / kib},
                 {"message", or_null(message)},
                 {"exit_code", exited ? *result->exit_code : 0},
                 {"exit_signal", exited ? Json() : Json(signal)}});
  return fields;
}

Expected<std::vector<std::string>> read_fields(const std::string& parameter) {
  const std::string all = fmt::format("{},{}", usual_fields, other_fields);
  std::vector<std::string> fields;
  for (const std::string_view name : split(
           parameter.empty() ? usual_fields : std::string_view(parameter == "*" ? all : parameter),
           ',')) {
    if (!is_one_of(name, all, ','))
      return fail("invalid_request", fmt::format("invalid fields: [{}]", printable(name, 100)), "");
    if (std::ranges::count(fields, name) == 0) fields.emplace_back(name);
  }
  return fields;
}

std::optional<Json> shown(const Json& record, const std::vector<std::string>& fields, bool base64) {
  Json view = Json::object();
  for (const std::string& name : fields) {
    Json& value = view[name] =
        name == "status" ? status_json(member(record, "status_id")) : member(record, name);
    if (!value.is_string() || !is_one_of(name, encoded_fields, ',')) continue;
    if (base64) value = to_base64(text_of(value));
    if (!is_utf8(value.get_ref<const std::string&>())) return std::nullopt;
  }
  return view;
}

}  // namespace mayfly::server::judge0
