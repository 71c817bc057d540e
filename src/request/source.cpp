#include "request/source.hpp"

#include <algorithm>
#include <optional>

#include "base/text.hpp"
#include "policy/wasi.hpp"

namespace mayfly {
namespace {

std::string_view unindent(std::string_view line, std::size_t indent) {
  const std::size_t spaces = std::min(line.find_first_not_of(' '), line.size());
  return line.substr(std::min(indent, spaces));
}

// Returns the text inside the fence if the code is exactly one Markdown code block.
std::optional<std::string> fenced_text(std::string_view code) {
  const std::string_view block = trim(code);
  if (!block.starts_with("```") && !block.starts_with("~~~")) return std::nullopt;
  const char mark = block.front();
  const std::string_view fence = block.substr(0, block.find_first_not_of(mark));
  const std::string_view before = code.substr(0, code.find(mark));
  const std::size_t indent = before.size() - (before.rfind('\n') + 1);

  std::string text;
  // A fence that names a language opens an inner block, as in a string that holds Markdown.
  int inner_blocks = 0;
  std::size_t line_end = block.find('\n');
  while (line_end != std::string_view::npos) {
    const std::size_t line_start = line_end + 1;
    line_end = block.find('\n', line_start);
    const std::string_view line = block.substr(line_start, line_end - line_start);
    if (trim(line).starts_with(fence)) {
      const bool closes = trim(line).find_first_not_of(mark) == std::string_view::npos;
      const bool is_last_line = line_end == std::string_view::npos;
      if (closes && is_last_line) return text;
      if (closes && inner_blocks == 0) return std::nullopt;
      inner_blocks += closes ? -1 : 1;
    }
    text += unindent(line, indent);
    text += '\n';
  }
  return std::nullopt;
}

}  // namespace

std::string crlf_to_lf(std::string_view bytes) {
  std::string text;
  while (true) {
    const std::size_t cr = bytes.find("\r\n");
    text += bytes.substr(0, cr);
    if (cr == std::string_view::npos) return text;
    bytes.remove_prefix(cr + 1);
  }
}

std::string source_text(std::string_view code, bool unwrap_fence) {
  if (code.starts_with(wasi::magic)) return std::string(code);
  // Python, JavaScript and C read CRLF as LF even inside literals, while Bash would fail on it.
  std::string text = crlf_to_lf(without_utf8_mark(code));
  if (!unwrap_fence) return text;
  auto inner = fenced_text(text);
  if (!inner) return text;
  return std::move(*inner);
}

}  // namespace mayfly
