#include "lint/source_file.hpp"

#include <utility>

#include "base/stored_text.hpp"
#include "base/text.hpp"

namespace mayfly::linter {
namespace {

// JSON is valid YAML, except for its escapes of UTF-16 surrogates. Each is replaced by an escape of
// the same length, so that columns stay right.
std::string without_surrogate_escapes(std::string json) {
  constexpr std::string_view replacement = "\\ufffd";
  std::size_t backslash = json.find('\\');
  while (backslash != std::string::npos && backslash + replacement.size() <= json.size()) {
    const std::string start = to_lower(json.substr(backslash, 4));
    const bool is_surrogate = start >= "\\ud8" && start <= "\\udf";
    if (is_surrogate) json.replace(backslash, replacement.size(), replacement);
    // The escaped character is skipped, because it may be another backslash.
    backslash = json.find('\\', backslash + 2);
  }
  return json;
}

SourceFile::Documents parse_yaml_or_json(const Expected<std::string>& text) {
  if (!text) return tl::unexpected(Problem{Position{}, text.error().message, text.error().fix});
  const std::string_view content = trim(*text);
  const bool is_json = content.starts_with('[') || content.starts_with('{');
  if (is_json) return yaml::parse_documents(without_surrogate_escapes(*text));
  return yaml::parse_documents(*text);
}

}  // namespace

SourceFile::SourceFile(std::string name, std::string bytes)
    : name_(std::move(name)),
      bytes_(std::move(bytes)),
      text_(decode_stored_text(bytes_)),
      lines_(split(text_ ? std::string_view(*text_) : "", '\n')) {}

std::string_view SourceFile::line(int number) const {
  if (number < 1 || number > line_count()) return "";
  std::string_view text = lines_[number - 1];
  if (text.ends_with('\r')) text.remove_suffix(1);
  return text;
}

const SourceFile::Documents& SourceFile::documents() {
  if (!documents_) documents_ = parse_yaml_or_json(text_);
  return *documents_;
}

}  // namespace mayfly::linter
