#include "http/multipart.hpp"

#include <microhttpd.h>

#include <cstdint>
#include <string_view>
#include <utility>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "http/body.hpp"

namespace mayfly::http {
namespace {

constexpr std::size_t max_parts = 1000;
// The parser's buffer, which also bounds each header line of a part.
constexpr std::size_t buffer_size = 8 * kib;

struct Form {
  std::vector<FormFile> files;
  std::size_t parts = 0;
};

// Browsers and HTTP libraries write a quote as %22, and some double a backslash.
std::string unescape_filename(std::string_view escaped) {
  std::string name;
  while (!escaped.empty()) {
    if (escaped.starts_with("%22")) {
      name += '"';
      escaped.remove_prefix(3);
    } else if (escaped.starts_with("\\\\")) {
      name += '\\';
      escaped.remove_prefix(2);
    } else {
      name += escaped.front();
      escaped.remove_prefix(1);
    }
  }
  return name;
}

// The parser calls this with each piece of each part, and once with no bytes for an empty part.
MHD_Result add_piece(void* data, MHD_ValueKind /*kind*/, const char* name, const char* filename,
                     const char* /*type*/, const char* /*encoding*/, const char* bytes,
                     std::uint64_t offset, std::size_t size) noexcept try {
  Form& form = *static_cast<Form*>(data);
  const bool starts_part = offset == 0;
  if (starts_part) ++form.parts;
  if (form.parts > max_parts) return MHD_NO;
  if (name == nullptr || std::string_view(name) != "file") return MHD_YES;
  if (starts_part || form.files.empty()) {
    const std::string_view escaped = filename == nullptr ? "" : filename;
    form.files.push_back({.filename = unescape_filename(escaped), .content = ""});
  }
  form.files.back().content.append(bytes, size);
  return MHD_YES;
} catch (const std::exception&) {
  return MHD_NO;
}

Failure malformed(const char* why) {
  return fail("invalid_request", why, "Send multipart/form-data with parts named 'file'.");
}

}  // namespace

Expected<std::vector<FormFile>> take_form_files(Exchange& exchange) {
  const std::string body = take_body(exchange);
  Form form;
  MHD_PostProcessor* parser = nullptr;
  // The parser would also take a URL-encoded form.
  if (to_lower(exchange.header("content-type")).starts_with("multipart/form-data"))
    parser = MHD_create_post_processor(exchange.connection, buffer_size, add_piece, &form);
  if (parser == nullptr) {
    return fail("invalid_request", "the body is not declared as multipart with a boundary",
                "Send multipart/form-data with a boundary of at least two characters.");
  }
  const bool is_well_formed = MHD_post_process(parser, body.data(), body.size()) == MHD_YES;
  const bool is_complete = MHD_destroy_post_processor(parser) == MHD_YES;

  if (form.parts > max_parts) return malformed("the body has more than 1000 parts");
  if (!is_well_formed || !is_complete)
    return malformed("the multipart body is cut short or malformed");
  if (form.files.empty()) return malformed("the body has no file");
  return std::move(form.files);
}

}  // namespace mayfly::http
