#include "compat/mcp/resources.hpp"

#include <fmt/core.h>

#include <array>
#include <charconv>

#include "base/crypto.hpp"
#include "base/text.hpp"

namespace mayfly::compat::mcp {
namespace {

constexpr std::string_view sessions_prefix = "mayfly://sessions/";

struct FileType {
  std::string_view extension;
  std::string_view mime_type;
};
constexpr std::array file_types{
    FileType{".csv", "text/csv"},
    FileType{".html", "text/html"},
    FileType{".json", "application/json"},
    FileType{".md", "text/markdown"},
    FileType{".pdf", "application/pdf"},
    FileType{".svg", "image/svg+xml"},
    FileType{".xlsx", "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"},
    FileType{".zip", "application/zip"},
};

// Letters, digits and the characters in `kept` stay as they are.
std::string percent_encode(std::string_view text, std::string_view kept) {
  std::string encoded;
  for (const char byte : text) {
    if (is_word({&byte, 1}, kept)) {
      encoded += byte;
    } else {
      encoded += fmt::format("%{:02X}", static_cast<unsigned char>(byte));
    }
  }
  return encoded;
}

std::string encode_path(std::string_view path) { return percent_encode(path, "-._~/"); }

std::optional<std::string> percent_decode(std::string_view text) {
  std::string decoded;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '%') {
      decoded += text[at];
      continue;
    }
    const std::string_view digits = text.substr(at + 1, 2);
    unsigned char byte = 0;
    const auto parsed = std::from_chars(digits.data(), digits.data() + digits.size(), byte, 16);
    if (parsed.ptr - digits.data() != 2) return std::nullopt;
    decoded += static_cast<char>(byte);
    at += 2;
  }
  return decoded;
}

}  // namespace

std::string session_file_uri(const SessionFile& file) {
  return fmt::format("{}{}/{}", sessions_prefix, percent_encode(file.session, "-._~"),
                     encode_path(file.path));
}

std::optional<SessionFile> parse_session_file_uri(std::string_view uri) {
  if (!uri.starts_with(sessions_prefix)) return std::nullopt;
  uri.remove_prefix(sessions_prefix.size());
  const std::size_t slash = uri.find('/');
  if (slash == std::string_view::npos) return std::nullopt;
  const auto session = percent_decode(uri.substr(0, slash));
  const auto path = percent_decode(uri.substr(slash + 1));
  if (!session || !path) return std::nullopt;
  return SessionFile{.session = *session, .path = *path};
}

Json session_file_template() {
  return {{"uriTemplate", std::string(sessions_prefix) + "{session}/{+path}"},
          {"name", "session_file"},
          {"description", "A file in the working directory of a session of run_code."}};
}

std::string run_file_uri(std::string_view run_id, std::string_view path) {
  return fmt::format("mayfly://runs/{}/{}", run_id, encode_path(path));
}

std::string_view image_type(std::string_view bytes) {
  if (bytes.starts_with("\x89PNG\r\n")) return "image/png";
  if (bytes.starts_with("\xFF\xD8\xFF")) return "image/jpeg";
  // The next two signatures are letters, with which a text can start too.
  if (is_text(bytes.substr(0, 16))) return {};
  if (bytes.starts_with("GIF87a") || bytes.starts_with("GIF89a")) return "image/gif";
  if (bytes.starts_with("RIFF") && bytes.size() >= 12 && bytes.substr(8, 4) == "WEBP")
    return "image/webp";
  return {};
}

bool is_text(std::string_view bytes) {
  return bytes.find('\0') == std::string_view::npos && is_utf8(bytes);
}

std::string_view mime_type(std::string_view path, std::string_view bytes) {
  if (const std::string_view type = image_type(bytes); !type.empty()) return type;
  const std::string name = to_lower(path);
  for (const FileType& type : file_types) {
    if (name.ends_with(type.extension)) return type.mime_type;
  }
  return is_text(bytes) ? "text/plain" : "application/octet-stream";
}

Json resource_contents(const std::string& uri, std::string_view type, std::string_view bytes) {
  Json contents{{"uri", uri}, {"mimeType", type}};
  if (is_text(bytes)) {
    contents["text"] = bytes;
  } else {
    contents["blob"] = to_base64(bytes);
  }
  return contents;
}

}  // namespace mayfly::compat::mcp
