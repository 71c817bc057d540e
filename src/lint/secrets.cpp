#include "lint/secrets.hpp"

#include <algorithm>
#include <array>
#include <string>

#include "base/text.hpp"

namespace mayfly::linter {
namespace {

bool has_digit(std::string_view text) {
  return text.find_first_of("0123456789") != std::string_view::npos;
}

// Whether a name ends in a word such as PASSWORD or TOKEN. A number at its end is ignored.
bool is_secret_name(std::string_view name) {
  // An ending that starts with "_" must be a whole word, so that BYPASS does not match _PASS.
  static constexpr auto endings = std::to_array<std::string_view>(
      {"PASSWORD", "PASSWD", "_PASS", "_PWD", "_PW", "PASSPHRASE", "SECRET", "TOKEN", "APIKEY",
       "_API_KEY", "_SECRET_KEY", "_SECRET_KEY_BASE", "_ACCESS_KEY", "_PRIVATE_KEY",
       "_ENCRYPTION_KEY", "_SIGNING_KEY", "_MASTER_KEY", "_CREDENTIALS"});
  const std::string_view without_number = name.substr(0, name.find_last_not_of("_0123456789") + 1);
  const std::string upper = "_" + to_upper(without_number);
  return std::ranges::any_of(endings,
                             [&](std::string_view ending) { return upper.ends_with(ending); });
}

// Looks for "user:password@host".
bool has_password(std::string_view authority) {
  const std::size_t at_sign = authority.rfind('@');
  if (at_sign == std::string_view::npos) return false;
  const std::string_view login = authority.substr(0, at_sign);
  const std::size_t colon = login.find(':');
  if (colon == std::string_view::npos) return false;
  const std::string_view password = login.substr(colon + 1);
  return !password.empty() && !contains(password, unknown_text);
}

bool has_url_with_password(std::string_view text) {
  constexpr std::string_view scheme_end = "://";
  constexpr std::size_t max_authority = 512;
  for (auto at = text.find(scheme_end); at != std::string_view::npos; at = text.find(scheme_end)) {
    text.remove_prefix(at + scheme_end.size());
    const std::string_view start = text.substr(0, max_authority);
    if (has_password(start.substr(0, start.find('/')))) return true;
  }
  return false;
}

// A token is a long word that starts with its issuer's prefix and has a digit near its start.
bool is_token_at(std::string_view text, std::size_t start) {
  constexpr std::size_t min_token_size = 20;
  constexpr std::size_t digit_search_size = 40;
  const bool is_inside_word = start > 0 && is_word(text.substr(start - 1, 1), "-_");
  const std::string_view token = text.substr(start);
  if (is_inside_word || token.size() < min_token_size) return false;
  return is_word(token.substr(0, min_token_size), "-_") &&
         has_digit(token.substr(0, digit_search_size));
}

bool has_token_with_prefix(std::string_view text, std::string_view prefix) {
  for (auto at = text.find(prefix); at != std::string_view::npos; at = text.find(prefix, at + 1)) {
    if (is_token_at(text, at)) return true;
  }
  return false;
}

// Whether a value is no secret even under a secret's name: a switch, a path or a small count.
bool is_harmless_value(std::string_view name, std::string_view value) {
  constexpr std::size_t max_count_digits = 7;
  if (value.empty() || contains(value, unknown_text)) return true;
  if (is_one_of(to_lower(value), "true false yes no on off 0 1")) return true;
  // A base64 secret can start with a slash too, but it has digits and seldom another separator.
  if (value.starts_with('/'))
    return !has_digit(value) || value.find_first_of("/.", 1) != std::string_view::npos;
  return name.ends_with("TOKEN") && value.size() <= max_count_digits &&
         parse_whole(value).has_value();
}

// Many names that end in _KEY hold an index or a label, so the value must also look generated.
bool is_generated_key(std::string_view name, std::string_view value) {
  constexpr std::size_t min_key_size = 16;
  if (!name.ends_with("_KEY") || contains(name, "PUB") || contains(name, "GPG")) return false;
  // Laravel marks its key in this way.
  if (value.starts_with("base64:")) return value.size() >= min_key_size;
  return value.size() >= min_key_size && has_digit(value) && is_word(value, "-_+/=");
}

// A password such as "postgres" or "123" is also the name of an image or a part of a size.
bool is_plain_word(std::string_view value) {
  constexpr std::size_t max_short_size = 4;
  constexpr std::size_t max_word_size = 13;
  if (value.size() <= max_short_size) return true;
  const bool has_only_letters =
      value.find_first_not_of("abcdefghijklmnopqrstuvwxyz") == std::string_view::npos;
  return has_only_letters && value.size() <= max_word_size;
}

}  // namespace

bool has_secret_shape(std::string_view text) {
  static constexpr auto token_prefixes =
      std::to_array<std::string_view>({"AKIA", "ghp_", "gho_", "ghs_", "github_pat_", "glpat-",
                                       "sk-", "sk_live_", "xoxb-", "xoxp-", "AIza", "mayfly_"});
  if (has_url_with_password(text) || contains(text, "PRIVATE KEY-----")) return true;
  return std::ranges::any_of(
      token_prefixes, [&](std::string_view prefix) { return has_token_with_prefix(text, prefix); });
}

bool is_secret(const Variable& variable) {
  const std::string name = to_upper(variable.name);
  const bool is_suspect = is_secret_name(name) || is_generated_key(name, variable.value);
  if (is_suspect && !is_harmless_value(name, variable.value)) return true;
  return has_secret_shape(variable.value);
}

bool may_show_secret(std::string_view line) {
  static constexpr auto hints =
      std::to_array<std::string_view>({"pass", "pw", "secret", "token", "key", "auth", "credential",
                                       "command", "entrypoint", "://"});
  const std::string lower = to_lower(line);
  const auto is_in_line = [&](std::string_view hint) { return contains(lower, hint); };
  return std::ranges::any_of(hints, is_in_line) || has_secret_shape(line);
}

void KnownSecrets::add(const std::string& value) {
  if (values_.size() <= max_values) values_.insert(value);
}

bool KnownSecrets::appear_in_line(std::string_view line) const {
  if (values_.size() > max_values) return true;
  return std::ranges::any_of(values_,
                             [&](const std::string& value) { return contains(line, value); });
}

bool KnownSecrets::appear_in_message(std::string_view message) const {
  if (values_.size() > max_values) return contains(message, "'");
  return std::ranges::any_of(values_, [&](const std::string& value) {
    return contains(message, value) && !is_plain_word(value);
  });
}

}  // namespace mayfly::linter
