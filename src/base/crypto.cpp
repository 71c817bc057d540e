#include "base/crypto.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <sys/random.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <span>
#include <stdexcept>
#include <system_error>
#include <vector>

#include "base/text.hpp"

namespace mayfly {
namespace {

std::string to_hex(std::span<const unsigned char> bytes) {
  return fmt::format("{:02x}", fmt::join(bytes, ""));
}

const unsigned char* unsigned_data(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}

// OpenSSL takes sizes as ints, so large inputs go in pieces. This size is a multiple of 3 and of 4,
// so that only the last piece is padded.
constexpr std::size_t base64_piece = std::size_t{12} << 20U;

}  // namespace

Sha256::Sha256() : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  // Looking the algorithm up takes longer than hashing a short text, so that is done only once.
  static const EVP_MD* const algorithm = EVP_MD_fetch(nullptr, "SHA256", nullptr);
  if (!context_ || EVP_DigestInit_ex(context_.get(), algorithm, nullptr) != 1) {
    throw std::runtime_error("OpenSSL has no SHA-256");
  }
}

void Sha256::add(std::string_view bytes) {
  EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size());
}

std::string Sha256::finish() {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  EVP_DigestFinal_ex(context_.get(), digest.data(), nullptr);
  return to_hex(digest);
}

std::string sha256(std::string_view bytes) {
  Sha256 hash;
  hash.add(bytes);
  return hash.finish();
}

std::string random_hex(std::size_t bytes) {
  std::vector<unsigned char> random(bytes);
  if (getentropy(random.data(), random.size()) != 0) {
    throw std::system_error(errno, std::generic_category(), "getentropy");
  }
  return to_hex(random);
}

bool equal_in_constant_time(std::string_view left, std::string_view right) {
  return left.size() == right.size() && CRYPTO_memcmp(left.data(), right.data(), left.size()) == 0;
}

std::string to_base64(std::string_view bytes) {
  std::string out((bytes.size() + 2) / 3 * 4, '\0');
  for (std::size_t at = 0; at < bytes.size(); at += base64_piece) {
    const std::string_view piece = bytes.substr(at, base64_piece);
    EVP_EncodeBlock(reinterpret_cast<unsigned char*>(&out[at / 3 * 4]), unsigned_data(piece),
                    static_cast<int>(piece.size()));
  }
  return out;
}

std::optional<std::string> from_base64(std::string_view text) {
  std::string digits(text);
  std::erase_if(digits, [](char letter) { return letter == '\n' || letter == '\r'; });
  for (int padding = 0; padding < 2 && digits.ends_with('='); ++padding) digits.pop_back();
  if (digits.empty()) return "";
  if (digits.size() % 4 == 1 || !is_word(digits, "+/")) return std::nullopt;

  // OpenSSL decodes whole groups of four digits. The last group is filled with 'A', which stands
  // for zero bits, and the bytes that this adds are cut off afterwards.
  const std::size_t size = digits.size() * 3 / 4;
  digits.resize((digits.size() + 3) / 4 * 4, 'A');
  std::string out(digits.size() / 4 * 3, '\0');
  for (std::size_t at = 0; at < digits.size(); at += base64_piece) {
    const std::string_view piece = std::string_view(digits).substr(at, base64_piece);
    EVP_DecodeBlock(reinterpret_cast<unsigned char*>(&out[at / 4 * 3]), unsigned_data(piece),
                    static_cast<int>(piece.size()));
  }
  out.resize(size);
  return out;
}

}  // namespace mayfly
