#include "compat/judge0/submission.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "base/text.hpp"
#include "base/timestamp.hpp"
#include "base/units.hpp"
#include "compat/judge0/catalog.hpp"
#include "compat/translation.hpp"

namespace mayfly::compat::judge0 {
namespace {

constexpr char no_quote = '\0';

bool is_blank(char letter) { return letter == ' ' || letter == '\t' || letter == '\n'; }

// Whether the text starts with a backslash that escapes the next character, as in a POSIX shell.
bool starts_with_escape(std::string_view text, char open_quote) {
  if (text.size() < 2 || text[0] != '\\') return false;
  if (open_quote == '"') return contains("\"\\$`", text.substr(1, 1));
  return open_quote == no_quote;
}

// Splits a line as a shell does, but expands nothing. Returns nothing if a quote is left open.
std::optional<std::vector<std::string>> split_words(std::string_view line) {
  std::vector<std::string> words;
  char open_quote = no_quote;
  bool in_word = false;
  for (std::size_t at = 0; at < line.size(); ++at) {
    const char letter = line[at];
    if (open_quote == no_quote && is_blank(letter)) {
      in_word = false;
      continue;
    }
    if (!in_word) words.emplace_back();
    in_word = true;
    if (open_quote == no_quote && (letter == '"' || letter == '\'')) {
      open_quote = letter;
    } else if (open_quote != no_quote && letter == open_quote) {
      open_quote = no_quote;
    } else {
      if (starts_with_escape(line.substr(at), open_quote)) ++at;
      words.back() += line[at];
    }
  }
  if (open_quote != no_quote) return std::nullopt;
  return words;
}

// Judge0 documents an error for a limit above its own.
std::optional<double> read_limit(Reader& reader, const std::string& name, double most) {
  const auto value = reader.number(name);
  if (!value) return std::nullopt;
  if (*value > most) reader.reject(name, fmt::format("must be less than or equal to {}", most));
  if (*value <= 0) reader.reject(name, "must be greater than 0");
  return value;
}

void read_texts(Reader& reader, Encoding encoding, Submission& submission) {
  Json& record = submission.record;
  for (const char* name : {"source_code", "stdin", "expected_output"}) {
    if (!reader.has(name)) continue;
    const std::string text = reader.text(name);
    record[name] = encoding == Encoding::base64 ? reader.decode_base64(name, text) : text;
  }
  submission.request.code = text_of(member(record, "source_code"));
  submission.request.stdin_data = text_of(member(record, "stdin"));
  if (trim(submission.request.code).empty()) reader.reject("source_code", "can't be blank");
}

void read_language(Reader& reader, const Policy& policy, Submission& submission) {
  const auto id = reader.number("language_id");
  if (!id) {
    reader.reject("language_id", "can't be blank");
    return;
  }
  for (const Language& language : languages_of(policy)) {
    if (*id != language.id) continue;
    submission.request.language = language.policy_name;
    submission.record["language_id"] = language.id;
    submission.record["language"] = language_json(language);
    return;
  }
  reader.reject("language_id", fmt::format("language with id {} doesn't exist", *id));
}

void read_options(Reader& reader, const Policy& policy, Submission& submission) {
  const std::string line = reader.text("command_line_arguments");
  auto words = split_words(line);
  if (!words) reader.reject("command_line_arguments", "has a quote that is not closed");
  if (words) submission.request.args = std::move(*words);
  submission.record["command_line_arguments"] = text_or_null(line);

  const bool network = reader.flag("enable_network").value_or(false);
  if (network && policy.allowed_hosts().empty())
    reader.reject("enable_network", "enabling network is not allowed");
  submission.request.network = network;
  submission.record["enable_network"] = network;

  for (const char* name : {"compiler_options", "additional_files", "callback_url"}) {
    if (!reader.text(name).empty()) reader.reject(name, "is not supported");
  }
}

std::string format_seconds(Millis time) { return fmt::format("{}", to_millis(time) / 1000); }

void read_limits(Reader& reader, const Policy& policy, Submission& submission) {
  Request& request = submission.request;
  Json& record = submission.record;
  std::ignore = read_limit(reader, "number_of_runs", 1);
  record["number_of_runs"] = 1;

  const Millis most_time = policy.timeout();
  const double most_seconds = to_millis(most_time) / 1000;
  request.timeout = clamp_time(read_limit(reader, "wall_time_limit", most_seconds), most_time);
  request.cpu_time = clamp_time(read_limit(reader, "cpu_time_limit", most_seconds), most_time);
  record["wall_time_limit"] = format_seconds(request.timeout.value_or(most_time));
  record["cpu_time_limit"] = format_seconds(request.cpu_time.value_or(most_time));

  const double most_kilobytes = static_cast<double>(policy.memory_bytes()) / kib;
  const double asked = read_limit(reader, "memory_limit", most_kilobytes).value_or(most_kilobytes);
  const auto kilobytes = static_cast<std::int64_t>(std::clamp(asked, 1.0, most_kilobytes));
  request.memory_bytes = kilobytes * kib;
  record["memory_limit"] = kilobytes;
}

}  // namespace

Submission read_submission(Reader& reader, const Policy& policy, Encoding encoding) {
  Submission submission{
      .request = {.policy = policy.name(), .unwrap_fence = false},
      .record = {{"created_at", format_timestamp(timestamp_now())}, {"status_id", in_queue}}};
  submission.record["redirect_stderr_to_stdout"] =
      reader.flag("redirect_stderr_to_stdout").value_or(false);
  read_texts(reader, encoding, submission);
  read_language(reader, policy, submission);
  read_options(reader, policy, submission);
  read_limits(reader, policy, submission);
  return submission;
}

}  // namespace mayfly::compat::judge0
