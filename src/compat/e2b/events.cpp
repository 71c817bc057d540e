#include "compat/e2b/events.hpp"

#include <algorithm>
#include <chrono>

#include "base/text.hpp"
#include "base/units.hpp"
#include "compat/translation.hpp"
#include "request/other_forms.hpp"
#include "request/result_json.hpp"

namespace mayfly::compat::e2b {
namespace {

// The JavaScript client decodes each chunk by itself, so no character may span two. Escaping
// everything but ASCII ensures that.
std::string event_line(const Json& event) { return dump_ascii(event) + "\n"; }

std::string output_event(Stream stream, const std::string& text) {
  if (text.empty()) return "";
  const auto now = std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch());
  return event_line({{"type", stream == Stream::out ? "stdout" : "stderr"},
                     {"text", text},
                     {"timestamp", now.count()}});
}

// E2B gives a string's text without the quotes around it.
std::string without_quotes(const std::string& text) {
  const bool starts_with_quote = text.starts_with('\'') || text.starts_with('"');
  if (text.size() < 2 || !starts_with_quote || text.back() != text.front()) return text;
  return text.substr(1, text.size() - 2);
}

// Spreads what supervisor/python/_mayfly/other_forms.py has packed. Any guest can forge it, so it
// is left out if it is malformed or past that file's limits.
void add_other_forms(Json& event, const std::string& packed) {
  constexpr std::size_t max_size = 2 * mib;
  constexpr std::size_t max_values = 250'000;
  static const Fields names{{"application/json", "json"},
                            {"application/javascript", "javascript"},
                            {"application/pdf", "pdf"},
                            {"e2b/data", "data"}};
  if (packed.size() > max_size) return;
  auto forms = parse_json(packed, max_values);
  if (!forms || !forms->is_object()) return;
  for (const auto& [type, content] : forms->items()) {
    Json& place = names.contains(type) ? event[names.at(type)] : event["extra"][type];
    place = std::move(content);
  }
}

std::string result_event(const Bundle& bundle) {
  static const Fields names{{"text/html", "html"},   {"text/markdown", "markdown"},
                            {"text/latex", "latex"}, {"image/svg+xml", "svg"},
                            {"image/png", "png"},    {"image/jpeg", "jpeg"}};
  Json event{{"type", "result"}, {"is_main_result", bundle.is_value}};
  for (const auto& [type, content] : bundle.forms) {
    if (type == other_forms_type) {
      add_other_forms(event, content);
    } else if (type == "text/plain") {
      event["text"] = without_quotes(content);
    } else {
      event[field(names, type)] = form_text(type, content);
    }
  }
  return event_line(event);
}

// The exception that stands for mayfly's stopping of a run.
const char* exception_name(Status status) {
  if (status == Status::timeout) return "TimeoutError";
  if (status == Status::memory_limit) return "MemoryError";
  return "PolicyError";
}

// Returns nothing for a run that succeeded.
std::string failure_event(const Result& result) {
  const std::string traceback = result.exception ? result.exception->traceback : "";
  const bool sandbox_ended = !result.session_alive.value_or(true);
  const std::string note = sandbox_ended ? "; the sandbox has ended" : "";
  if (!result.exit_code)
    return error_event(exception_name(result.status), why_stopped(result) + note, traceback);
  if (result.exception)
    return error_event(result.exception->name, result.exception->value, traceback);
  if (result.status == Status::ok && !sandbox_ended) return "";
  return error_event("SystemExit", std::to_string(*result.exit_code) + note);
}

// Returns npos if no traceback starts at or after `from`.
std::size_t find_traceback(const std::string& text, std::size_t from) {
  std::size_t first = std::string::npos;
  for (const char* start :
       {"Traceback (most recent call last):", "  File \"<cell ", "  + Exception Group"})
    first = std::min(first, text.find(start, from));
  return first;
}

}  // namespace

std::string count_event(int executions) {
  return event_line({{"type", "number_of_executions"}, {"execution_count", executions}});
}

std::string error_event(const std::string& name, const std::string& value,
                        const std::string& traceback) {
  return event_line(
      {{"type", "error"}, {"name", name}, {"value", value}, {"traceback", traceback}});
}

std::string RunEvents::on_output(Stream stream, const std::string& text) {
  std::string& held = stream == Stream::out ? held_stdout_ : held_stderr_;
  const std::size_t start_of_text = held.size();
  held += text;
  if (!contains(text, "\n")) return "";
  std::size_t ready = held.rfind('\n') + 1;
  if (stream == Stream::err) ready = std::min(ready, find_traceback(held, start_of_text));
  const std::string lines = held.substr(0, ready);
  held.erase(0, ready);
  return output_event(stream, lines);
}

std::string RunEvents::on_end(const Expected<Result>& result) {
  if (result && result->exception) {
    const std::string& traceback = result->exception->traceback;
    if (held_stderr_.ends_with(traceback))
      held_stderr_.resize(held_stderr_.size() - traceback.size());
  }
  std::string events = output_event(Stream::out, held_stdout_);
  events += output_event(Stream::err, held_stderr_);
  was_cut_short_ = !result && result.error().code == "session_ended";
  if (was_cut_short_) return events;
  if (!result) return events + error_event("SandboxError", error_text(result.error()));
  for (const Bundle& bundle : result->results) events += result_event(bundle);
  events += failure_event(*result);
  return events + event_line({{"type", "end_of_execution"}});
}

}  // namespace mayfly::compat::e2b
