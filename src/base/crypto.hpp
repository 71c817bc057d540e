#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

struct evp_md_ctx_st;

namespace mayfly {

/// Computes the SHA-256 of bytes that arrive in pieces. One thread may use it at a time.
class Sha256 {
 public:
  Sha256();
  void add(std::string_view bytes);
  /// Returns the hash as 64 hexadecimal digits. Nothing may be added afterwards.
  [[nodiscard]] std::string finish();

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

/// Returns the hash as 64 hexadecimal digits.
[[nodiscard]] std::string sha256(std::string_view bytes);

/// Returns up to 256 unguessable bytes, as twice as many hexadecimal digits. Throws
/// std::system_error if the kernel gives none.
[[nodiscard]] std::string random_hex(std::size_t bytes);

/// Compares secrets. The time taken depends on their sizes, but not on their contents.
[[nodiscard]] bool equal_in_constant_time(std::string_view left, std::string_view right);

[[nodiscard]] std::string to_base64(std::string_view bytes);
/// Skips line breaks, and does not require padding. Returns nothing if the text is not base64.
[[nodiscard]] std::optional<std::string> from_base64(std::string_view text);

}  // namespace mayfly
