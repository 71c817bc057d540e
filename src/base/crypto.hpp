#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

struct evp_md_ctx_st;

namespace mayfly {

/// SHA-256 of bytes that come in pieces.
class Sha256 {
 public:
  Sha256();
  void add(std::string_view bytes);
  /// Ends it, and gives 64 hexadecimal digits.
  [[nodiscard]] std::string finish();

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

/// 64 hexadecimal digits.
[[nodiscard]] std::string sha256(std::string_view bytes);

/// That many unguessable bytes, as twice as many hexadecimal digits.
[[nodiscard]] std::string random_hex(std::size_t bytes);

/// Takes a time that depends on the sizes alone.
[[nodiscard]] bool equal_in_constant_time(std::string_view left, std::string_view right);

[[nodiscard]] std::string to_base64(std::string_view bytes);
/// Line breaks are skipped and padding is optional.
[[nodiscard]] std::optional<std::string> from_base64(std::string_view text);

}  // namespace mayfly
