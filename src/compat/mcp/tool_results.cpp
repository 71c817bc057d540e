#include "compat/mcp/tool_results.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "base/crypto.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "compat/translation.hpp"

namespace mayfly::compat::mcp {
namespace {

// The whole result goes into a model's context, so each part of it has a limit.
constexpr std::size_t max_text = 32 * kib;
constexpr std::size_t max_images = 8;
constexpr std::size_t max_image_size = 3 * mib;
constexpr std::size_t max_embedded_files = 16;
constexpr std::size_t max_file_names = 100;
// This many bytes are max_text in base64.
constexpr std::size_t max_binary = max_text / 4 * 3;

std::string cut_middle(const std::string& text) {
  if (text.size() <= max_text) return text;
  const std::size_t half = max_text / 2;
  return fmt::format("{}\n[{} bytes are left out]\n{}", text.substr(0, half),
                     text.size() - max_text, text.substr(text.size() - half));
}

Json text_content(const std::string& text) { return {{"type", "text"}, {"text", text}}; }

Json image_content(std::string_view type, std::string_view bytes) {
  return {{"type", "image"}, {"mimeType", type}, {"data", to_base64(bytes)}};
}

Json embedded_resource(const std::string& uri, std::string_view type, std::string_view bytes) {
  return {{"type", "resource"}, {"resource", resource_contents(uri, type, bytes)}};
}

// The images and files that follow a run's summary. Each `add` tells whether there was room.
class Attachments {
 public:
  bool add_image(std::string_view type, std::string_view bytes) {
    if (images_ == max_images || bytes.size() > max_image_size) return false;
    ++images_;
    content_.push_back(image_content(type, bytes));
    return true;
  }

  bool add_file(const File& file, const std::string& uri) {
    const std::string_view bytes = file.content;
    if (const std::string_view type = image_type(bytes); !type.empty())
      return add_image(type, bytes);
    if (embedded_files_ == max_embedded_files || bytes.size() > room_) return false;
    const std::size_t size = is_text(bytes) ? bytes.size() : (bytes.size() + 2) / 3 * 4;
    if (size > room_) return false;
    ++embedded_files_;
    room_ -= size;
    content_.push_back(embedded_resource(uri, mime_type(file.path, bytes), bytes));
    return true;
  }

  [[nodiscard]] std::vector<Json> take_content() { return std::move(content_); }

 private:
  std::vector<Json> content_;
  std::size_t images_ = 0;
  std::size_t embedded_files_ = 0;
  std::size_t room_ = max_text;  // For the text or the base64 of all embedded files.
};

// What a result shows beside its streams.
struct Extras {
  Attachments attachments;
  std::vector<std::string> values;
  std::vector<std::string> file_names;
  std::vector<Json> files_left_out;
  std::vector<std::string> notes;
};

// The plain form of Markdown or LaTeX is often only the name of its class.
std::string text_form(const Bundle& bundle) {
  for (const char* type : {"text/markdown", "text/latex"}) {
    if (bundle.forms.contains(type)) return bundle.forms.at(type);
  }
  return field(bundle.forms, "text/plain");
}

void add_bundles(Extras& extras, const std::vector<Bundle>& bundles) {
  bool all_fit = true;
  for (const Bundle& bundle : bundles) {
    const char* type = bundle.forms.contains("image/png") ? "image/png" : "image/jpeg";
    if (!bundle.forms.contains(type)) {
      extras.values.push_back(text_form(bundle));
    } else if (!extras.attachments.add_image(type, bundle.forms.at(type))) {
      all_fit = false;
    }
  }
  if (!all_fit)
    extras.notes.emplace_back("an image is left out: there are too many, or it is too large");
}

// `session` is the name of the session that still has the files, or empty if there is none.
void add_files(Extras& extras, const Result& result, const std::string& session) {
  const auto uri_of = [&](const std::string& path) {
    return session.empty() ? run_file_uri(result.id, path) : session_file_uri({session, path});
  };
  std::size_t left_out = 0;
  const auto leave_out = [&](const std::string& path, std::int64_t size, std::string_view reason) {
    if (++left_out > max_file_names) return;
    Json entry{{"path", path}, {"size", size}, {"reason", reason}};
    if (!session.empty()) entry["uri"] = uri_of(path);
    extras.files_left_out.push_back(std::move(entry));
  };

  for (const File& file : result.files) {
    if (extras.file_names.size() < max_file_names) extras.file_names.push_back(file.path);
    if (!extras.attachments.add_file(file, uri_of(file.path)))
      leave_out(file.path, std::ssize(file.content), "no_room");
  }
  for (const OmittedFile& file : result.files_omitted) leave_out(file.path, file.size, file.reason);

  if (left_out == 0) return;
  const char* advice = session.empty() ? "to get one, write it in a session and call read_file"
                                       : "to get one, call read_file";
  const char* subject = left_out == 1 ? "file is" : "files are";
  extras.notes.push_back(fmt::format("{} {} left out; {}", left_out, subject, advice));
}

Extras extras_of(const Result& result, const SessionNote& session) {
  const bool is_alive = result.session_alive.value_or(false);
  Extras extras;
  extras.notes = result.warnings;
  add_bundles(extras, result.results);
  add_files(extras, result, is_alive ? session.name : "");
  if (!result.exit_code) extras.notes.push_back(why_stopped(result));
  if (session.is_unexpectedly_new)
    extras.notes.emplace_back("this session is new, and began with no variables or files");
  // The result's warnings say why the session has restarted, and what has become of its files.
  if (result.restarted && is_alive)
    extras.notes.emplace_back("to go on, define your variables, functions and imports again");
  return extras;
}

// A part of a text ends with a whole character, so that the next part is text too.
std::string_view part_at(std::string_view bytes, std::size_t offset) {
  std::string_view text = bytes.substr(offset, max_text);
  const bool is_last = offset + text.size() == bytes.size();
  if (!is_last) text.remove_suffix(unfinished_utf8_suffix(text));
  return is_text(text) ? text : bytes.substr(offset, max_binary);
}

}  // namespace

Json run_result(const Result& result, const SessionNote& session) {
  Extras extras = extras_of(result, session);
  Json summary{{"status", to_string(result.status)},
               {"exit_code", result.exit_code ? Json(*result.exit_code) : Json()},
               {"stdout", cut_middle(result.stdout_data)},
               {"stderr", cut_middle(result.stderr_data)}};
  if (!extras.values.empty()) summary["result"] = cut_middle(join(extras.values, "\n"));
  if (!extras.file_names.empty()) summary["files"] = extras.file_names;
  if (!extras.files_left_out.empty()) summary["files_left_out"] = extras.files_left_out;
  if (!extras.notes.empty()) summary["notes"] = extras.notes;
  if (result.session_alive.value_or(false)) summary["session"] = session.name;
  if (result.restarted) summary["restarted"] = true;

  // Clients that ignore structuredContent read the same summary as text.
  Json content = Json::array({text_content(dump(summary))});
  for (Json& item : extras.attachments.take_content()) content.push_back(std::move(item));
  return {{"content", std::move(content)},
          {"structuredContent", std::move(summary)},
          {"isError", result.status != Status::ok}};
}

Json file_part_result(const SessionFile& file, std::string_view bytes, std::size_t offset) {
  const std::string_view type = mime_type(file.path, bytes);
  const bool is_whole_image =
      offset == 0 && !image_type(bytes).empty() && bytes.size() <= max_image_size;
  const std::string_view part = is_whole_image ? bytes : part_at(bytes, offset);

  Json summary{{"path", file.path}, {"size", bytes.size()}, {"offset", offset}};
  if (offset + part.size() < bytes.size()) summary["next_offset"] = offset + part.size();
  Json content = Json::array({text_content(dump(summary))});
  content.push_back(is_whole_image ? image_content(type, part)
                                   : embedded_resource(session_file_uri(file), type, part));
  return {{"content", std::move(content)}, {"isError", false}};
}

Json tool_error(const Error& error) {
  return {{"content", Json::array({text_content(error_text(error))})}, {"isError", true}};
}

}  // namespace mayfly::compat::mcp
