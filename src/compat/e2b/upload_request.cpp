#include "compat/e2b/upload_request.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/text.hpp"
#include "compat/docker/decompress.hpp"
#include "compat/e2b/sandbox.hpp"
#include "http/body.hpp"
#include "http/multipart.hpp"

namespace mayfly::compat::e2b {
namespace {

bool is_printable_ascii(std::string_view text) {
  return std::ranges::all_of(text, [](char letter) { return letter >= ' ' && letter <= '~'; });
}

// libarchive takes gzip that holds no bytes for gzip that is cut short.
bool is_gzip_of_nothing(std::string_view bytes) {
  using namespace std::string_view_literals;
  constexpr std::size_t header_size = 10;
  constexpr std::size_t flags_offset = 3;
  constexpr char has_name_flag = 8;
  constexpr std::string_view empty_trailer = "\0\0\0\0\0\0\0\0"sv;
  if (bytes.size() < header_size + empty_trailer.size() || !bytes.ends_with(empty_trailer))
    return false;
  const char flags = bytes[flags_offset];
  bytes.remove_prefix(header_size);
  bytes.remove_suffix(empty_trailer.size());
  if (flags == has_name_flag) bytes.remove_prefix(bytes.find('\0') + 1);
  // These are a last block with nothing in it: a compressed one, and a stored one.
  return bytes == "\x03\0"sv || bytes == "\x01\0\0\xFF\xFF"sv;
}

Failure damaged_gzip() {
  return fail("invalid_request", "the body is not gzip, or is damaged or cut short",
              "Send whole gzip data, or leave out Content-Encoding.");
}

Expected<std::string> gunzip_body(Exchange& exchange) {
  const std::string body = http::take_body(exchange);
  if (!body.starts_with("\x1F\x8B\x08")) return damaged_gzip();
  if (is_gzip_of_nothing(body)) return "";
  const auto charge = [&](Bytes block) -> Expected<void> {
    if (exchange.caller->account.try_add_body(block.count)) return {};
    return fail_retryable("overloaded", "the server has no room for the decompressed body",
                          "Try again shortly, or raise --max-in-flight.");
  };
  auto plain = docker::decompress(body, {exchange.max_body}, charge);
  if (!plain) return plain.error().code == "invalid_request" ? damaged_gzip() : failure(plain);
  if (std::ssize(*plain) <= exchange.max_body) return plain;
  return fail("request_too_large",
              "the decompressed body is larger than " + format_size({exchange.max_body}),
              "Send less, or raise --max-body.");
}

Expected<void> undo_content_encoding(Exchange& exchange) {
  const std::string encoding = to_lower(exchange.header("content-encoding"));
  if (encoding.empty() || encoding == "identity") return {};
  if (encoding != "gzip") {
    return fail("invalid_request",
                fmt::format("the Content-Encoding {} is unknown", quote(encoding)),
                "Use gzip, or none.");
  }
  auto plain = gunzip_body(exchange);
  if (!plain) return failure(plain);
  exchange.body = std::move(*plain);
  return {};
}

Expected<std::vector<File>> take_raw_file(Exchange& exchange) {
  if (!exchange.query.contains("path")) {
    return fail("invalid_request", "an upload as application/octet-stream names no file",
                "Add the query parameter 'path'.");
  }
  std::vector<File> files;
  files.push_back(
      {.path = absolute_path(field(exchange.query, "path")), .content = http::take_body(exchange)});
  return files;
}

Expected<std::vector<File>> take_files_of_form(Exchange& exchange) {
  auto parts = http::take_form_files(exchange);
  if (!parts) return failure(parts);
  // The query can name a single file. Several files are named by their parts.
  const std::string path = field(exchange.query, "path");
  // A signed URL allows one path, so no part may name another.
  if (!path.empty() && parts->size() > 1) {
    return fail("invalid_request", "the URL names one path, but the form has several files",
                "Send one file, or leave the path out.");
  }
  if (!path.empty() && parts->size() == 1) parts->front().filename = path;
  std::vector<File> files;
  for (http::FormFile& part : *parts)
    files.push_back({.path = absolute_path(part.filename), .content = std::move(part.content)});
  return files;
}

}  // namespace

Expected<wire::Texts> read_metadata_headers(const Exchange& exchange) {
  constexpr std::string_view prefix = "x-metadata-";
  wire::Texts metadata;
  for (const auto& [name, value] : exchange.headers) {
    if (!name.starts_with(prefix)) continue;
    if (!is_printable_ascii(name) || !is_printable_ascii(value)) {
      return fail("invalid_request",
                  fmt::format("the header {} is not printable ASCII", quote(name)),
                  "Encode the metadata, for example with base64.");
    }
    metadata.push_back(name.substr(prefix.size()));
    metadata.push_back(value);
  }
  return metadata;
}

Expected<std::vector<File>> take_uploaded_files(Exchange& exchange) {
  if (const auto decoded = undo_content_encoding(exchange); !decoded) return failure(decoded);
  const std::string type = exchange.header("content-type");
  const bool is_raw = to_lower(trim(split(type, ';').front())) == "application/octet-stream";
  return is_raw ? take_raw_file(exchange) : take_files_of_form(exchange);
}

}  // namespace mayfly::compat::e2b
