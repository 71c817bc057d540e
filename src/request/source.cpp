#include "request/source.hpp"

#include <algorithm>
#include <optional>

#include "base/text.hpp"
#include "policy/wasi.hpp"

namespace mayfly {
namespace {

std::optional<std::string> fenced_text(std::string_view code) {
  const std::string_view block = trim(code);
  if (!block.starts_with("```") && !block.starts_with("~~~")) return std::nullopt;
  const char mark = block[0];
  const std::string_view fence = block.substr(0, block.find_first_not_of(mark));
  const std::string_view before = code.substr(0, code.find(mark));
  const std::size_t indent = before.size() - (before.rfind('\n') + 1);
  std::string text;
  // Fences with a language open a block of their own, as in a string that holds Markdown.
  int depth = 0;
  for (std::size_t start = block.find('\n'); start != std::string_view::npos;) {
    const std::size_t end = block.find('\n', ++start);
    const std::string_view line = block.substr(start, end - start);
    const bool is_fence = trim(line).starts_with(fence);
    const bool closes = is_fence && trim(line).find_first_not_of(mark) == std::string_view::npos;
    if (closes && end == std::string_view::npos) return text;
    if (is_fence) depth += closes ? -1 : 1;
    if (depth < 0) break;
    text.append(line.substr(std::min({indent, line.find_first_not_of(' '), line.size()}))) += '\n';
    start = end;
  }
  return std::nullopt;
}

}  // namespace

std::string source_text(std::string_view code, bool unwrap_fence) {
  if (code.starts_with(wasi::magic)) return std::string(code);
  if (code.starts_with("\xEF\xBB\xBF")) code.remove_prefix(3);
  // Python, JavaScript and C read CRLF as LF even inside literals; Bash would choke on it.
  std::string text;
  for (std::size_t at = 0; (at = code.find("\r\n")) != std::string_view::npos;
       code.remove_prefix(at + 1)) {
    text += code.substr(0, at);
  }
  text += code;
  auto inner = unwrap_fence ? fenced_text(text) : std::nullopt;
  return inner ? std::move(*inner) : std::move(text);
}

}  // namespace mayfly
