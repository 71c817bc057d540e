#include "policy/image_names.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <optional>

#include "base/text.hpp"

namespace mayfly {
namespace {

constexpr std::size_t max_reference_size = 512;
constexpr std::size_t max_repository_size = 255;
constexpr std::size_t max_tag_size = 128;
constexpr std::size_t sha256_digits = 64;
constexpr std::string_view sha256_prefix = "sha256:";
constexpr std::string_view docker_hub = "docker.io";
constexpr std::string_view official_prefix = "library/";
constexpr std::string_view path_letters = "abcdefghijklmnopqrstuvwxyz0123456789";

// The parts of a name or a pattern, with Docker's defaults for the registry and the path.
struct Reference {
  std::string registry{docker_hub};
  std::string path{};
  std::optional<std::string> tag{};
  std::optional<std::string> digest{};
};

// Removes the text from the separator at `position` on, and returns what followed the separator.
std::optional<std::string> cut_suffix(std::string_view& text, std::size_t position) {
  if (position == std::string_view::npos) return std::nullopt;
  std::string suffix(text.substr(position + 1));
  text = text.substr(0, position);
  return suffix;
}

Reference split_reference(std::string_view text) {
  Reference reference;
  reference.digest = cut_suffix(text, text.find('@'));
  const std::size_t slash = text.find('/');
  if (slash != std::string_view::npos) {
    const std::string_view first = text.substr(0, slash);
    if (first == "localhost" || first.find_first_of(".:") != std::string_view::npos) {
      if (first != "index.docker.io") reference.registry = first;
      text.remove_prefix(slash + 1);
    }
  }
  reference.tag = cut_suffix(text, text.find(':'));
  if (reference.registry == docker_hub && !contains(text, "/")) reference.path = official_prefix;
  reference.path += text;
  return reference;
}

bool is_sha256_digits(std::string_view text) {
  return text.size() == sha256_digits &&
         text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

bool is_registry(std::string_view registry) {
  const auto port = cut_suffix(registry, registry.find(':'));
  if (port && !parse_whole(*port)) return false;
  return std::ranges::all_of(split(registry, '.'), [](std::string_view label) {
    return is_word(label, "-") && !label.starts_with('-') && !label.ends_with('-');
  });
}

// A part is runs of lower-case letters and digits, joined by ".", "_", "__" or any number of "-".
bool is_repository_part(std::string_view part) {
  if (part.find_first_of(path_letters) != 0) return false;
  while (true) {
    const std::size_t start = part.find_first_not_of(path_letters);
    if (start == std::string_view::npos) return true;
    const std::size_t end = part.find_first_of(path_letters, start);
    if (end == std::string_view::npos) return false;
    const std::string_view separator = part.substr(start, end - start);
    const bool is_dashes = separator.find_first_not_of('-') == std::string_view::npos;
    if (!is_dashes && !is_one_of(separator, ". _ __")) return false;
    part.remove_prefix(end);
  }
}

bool is_image_tag(std::string_view tag) {
  return tag.size() <= max_tag_size && is_word(tag, "_.-") && is_word(tag.substr(0, 1), "_");
}

std::string short_repository(const Reference& reference) {
  if (reference.registry != docker_hub) return reference.registry + "/" + reference.path;
  const bool is_official =
      reference.path.starts_with(official_prefix) && std::ranges::count(reference.path, '/') == 1;
  if (is_official) return reference.path.substr(official_prefix.size());
  // Without its registry, a path such as "example.org/app" would be read as another registry's.
  const bool is_ambiguous = split_reference(reference.path).path != reference.path;
  return is_ambiguous ? reference.registry + "/" + reference.path : reference.path;
}

bool matches_wildcards(const std::string& pattern, const std::string& text) {
  return fnmatch(pattern.c_str(), text.c_str(), FNM_PATHNAME) == 0;
}

// Gives the pattern the tag that it stands for, if it has none.
Reference split_pattern(std::string_view pattern) {
  Reference reference = split_reference(pattern);
  if (!reference.tag) reference.tag = pattern.ends_with('*') ? "*" : "latest";
  return reference;
}

bool matches_image_pattern(std::string_view pattern, const Reference& name) {
  if (pattern == "*") return true;
  const Reference wanted = split_pattern(pattern);
  if (wanted.registry != name.registry) return false;
  if (!matches_wildcards(wanted.path, name.path)) return false;
  if (wanted.digest) return wanted.digest == name.digest;
  if (name.digest) return wanted.tag == "*";
  return matches_wildcards(*wanted.tag, name.tag.value_or("latest"));
}

bool matches_any_pattern(const PolicySpec& policy, const Reference& name) {
  return std::ranges::any_of(policy.docker.images, [&](const std::string& pattern) {
    return matches_image_pattern(pattern, name);
  });
}

}  // namespace

bool is_image_name(std::string_view text) {
  if (text.size() > max_reference_size) return false;
  const Reference reference = split_reference(text);
  const std::string repository = short_repository(reference);
  // An engine takes these two forms for an id, or for the start of one.
  if (repository == "sha256" || is_sha256_digits(repository)) return false;
  if (reference.registry.size() + 1 + reference.path.size() > max_repository_size) return false;
  if (reference.tag && !is_image_tag(*reference.tag)) return false;
  if (reference.digest && !is_image_id(*reference.digest)) return false;
  return is_registry(reference.registry) &&
         std::ranges::all_of(split(reference.path, '/'), is_repository_part);
}

bool is_image_id(std::string_view text) {
  return text.starts_with(sha256_prefix) && is_sha256_digits(text.substr(sha256_prefix.size()));
}

std::string short_image_name(std::string_view name) {
  if (!is_image_name(name)) return std::string(name);
  const Reference reference = split_reference(name);
  if (reference.digest) return short_repository(reference) + "@" + *reference.digest;
  return short_repository(reference) + ":" + reference.tag.value_or("latest");
}

bool is_image_pattern(std::string_view text) {
  if (contains(split_reference(text).registry, "*") || contains(text, "**")) return false;
  std::string example(text);
  std::ranges::replace(example, '*', 'x');
  return is_image_name(example);
}

bool is_broad_image_pattern(std::string_view pattern) {
  const Reference reference = split_reference(pattern);
  // A digest names one image, wherever that is published.
  if (reference.digest) return false;
  const std::string_view owner = split(reference.path, '/').front();
  return contains(owner, "*") || short_repository(reference) == "*";
}

bool allows_image(const PolicySpec& policy, std::string_view name) {
  const std::string short_name = short_image_name(name);
  for (const auto& [language_name, language] : policy.languages) {
    for (const std::string& image : language.images) {
      if (short_image_name(image) == short_name) return true;
    }
  }
  return is_image_name(name) && matches_any_pattern(policy, split_reference(name));
}

bool allows_image_pattern(const PolicySpec& policy, std::string_view pattern) {
  if (!contains(pattern, "*")) return allows_image(policy, pattern);
  if (pattern == "*") return std::ranges::count(policy.docker.images, "*") > 0;
  // Read as a name, the pattern has stars that only the stars of a wider pattern match.
  return matches_any_pattern(policy, split_pattern(pattern));
}

}  // namespace mayfly
