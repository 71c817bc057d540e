#include "compat/judge0/view.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/crypto.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "compat/judge0/catalog.hpp"

namespace mayfly::compat::judge0 {
namespace {

constexpr std::string_view default_fields =
    "token,time,memory,stdout,stderr,compile_output,message,status";
constexpr std::string_view other_fields =
    "source_code,language_id,language,stdin,expected_output,status_id,created_at,finished_at,"
    "wall_time,exit_code,exit_signal,number_of_runs,cpu_time_limit,cpu_extra_time,wall_time_limit,"
    "memory_limit,stack_limit,max_processes_and_or_threads,max_file_size,compiler_options,"
    "enable_per_process_and_thread_time_limit,enable_per_process_and_thread_memory_limit,"
    "command_line_arguments,redirect_stderr_to_stdout,callback_url,additional_files,enable_network";
constexpr std::string_view encoded_fields =
    "source_code,stdin,expected_output,stdout,stderr,compile_output,message";

constexpr std::size_t max_name_shown = 100;

}  // namespace

Encoding read_encoding(const http::Fields& query) {
  return http::field(query, "base64_encoded") == "true" ? Encoding::base64 : Encoding::plain;
}

Expected<View> read_view(const http::Fields& query) {
  const std::string all_fields = fmt::format("{},{}", default_fields, other_fields);
  std::string asked = http::field(query, "fields");
  if (asked.empty()) asked = default_fields;
  if (asked == "*") asked = all_fields;

  View view{.fields = {}, .encoding = read_encoding(query)};
  for (const std::string_view name : split(asked, ',')) {
    if (!is_one_of(name, all_fields, ',')) {
      return fail("invalid_request",
                  fmt::format("invalid fields: [{}]", printable(name, max_name_shown)), "");
    }
    if (std::ranges::count(view.fields, name) == 0) view.fields.emplace_back(name);
  }
  return view;
}

std::optional<Json> render(const Json& record, const View& view) {
  Json shown = Json::object();
  for (const std::string& name : view.fields) {
    Json value = name == "status" ? status_json(member(record, "status_id")) : member(record, name);
    if (value.is_string() && is_one_of(name, encoded_fields, ',')) {
      if (view.encoding == Encoding::base64) value = to_base64(text_of(value));
      if (!is_utf8(value.get_ref<const std::string&>())) return std::nullopt;
    }
    shown[name] = std::move(value);
  }
  return std::make_optional<Json>(std::move(shown));
}

}  // namespace mayfly::compat::judge0
