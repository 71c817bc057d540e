#include "lint/scripts/option_values.hpp"

#include <vector>

#include "base/text.hpp"

namespace mayfly::linter::scripts {
namespace {

// Splits a line of CSV, in which double quotes protect a comma.
std::vector<std::string> split_csv(std::string_view line) {
  std::vector<std::string> fields(1);
  bool is_quoted = false;
  for (const char letter : line) {
    if (letter == '"') {
      is_quoted = !is_quoted;
    } else if (letter == ',' && !is_quoted) {
      fields.emplace_back();
    } else {
      fields.back() += letter;
    }
  }
  return fields;
}

void read_mount_field(std::string_view field, LongMount& mount) {
  const auto [written_key, value] = cut_at(field, '=');
  const std::string key = to_lower(written_key);
  if (key == "type") {
    mount.type = to_lower(value);
  } else if (key == "source" || key == "src") {
    mount.source = value;
  } else if (key == "target" || key == "dst" || key == "destination") {
    mount.target = value;
  } else if (key == "readonly" || key == "ro") {
    mount.read_only = value.empty() || is_true(value);
  } else if (key == "tmpfs-size") {
    mount.tmpfs_size = value;
  } else if (key == "volume-opt") {
    const auto [name, setting] = cut_at(value, '=');
    if (name == "type") mount.driver.type = setting;
    if (name == "device") mount.driver.device = setting;
    if (name == "o") mount.driver.options = setting;
  }
}

// Whether a field of `--mount` has a name that is not known, and so can be any field.
bool hides_mount_field(std::string_view field) {
  constexpr std::string_view driver_option = "volume-opt=";
  if (field.starts_with(driver_option)) field.remove_prefix(driver_option.size());
  return contains(cut_at(field, '=').first, unknown_text);
}

}  // namespace

LongMount parse_long_mount(std::string_view text) {
  constexpr std::size_t max_mount_size = 16 * kib;
  LongMount mount;
  if (text.size() > max_mount_size) {
    mount.has_unknown_field = true;
    return mount;
  }
  for (const std::string& field : split_csv(text)) {
    read_mount_field(field, mount);
    if (hides_mount_field(field)) mount.has_unknown_field = true;
  }
  return mount;
}

std::pair<std::string_view, std::string_view> cut_at(std::string_view text, char separator) {
  const std::size_t at = text.find(separator);
  if (at == std::string_view::npos) return {text, ""};
  return {text.substr(0, at), text.substr(at + 1)};
}

// These are the spellings that Go's strconv.ParseBool takes for true.
bool is_true(std::string_view text) { return is_one_of(text, "1 t T true True TRUE"); }

}  // namespace mayfly::linter::scripts
