#pragma once

#include <string>
#include <string_view>

#include "policy/spec.hpp"

/// The names of images, as Docker reads them, and the patterns of a policy's `docker.images`.
///
/// A pattern is a name in which `*` stands for any characters within the tag, or within one part of
/// the repository's path. It never stands for a "/", a ":" or an "@", and a registry's host cannot
/// have one. A pattern without a tag means the tag "latest", unless it ends in `*`, when it means
/// every tag. A name with a digest matches only that digest, or a pattern for every tag, because
/// an engine ignores the tag beside a digest. A lone `*` matches every name.
namespace mayfly {

/// Tells whether the text is a valid reference of at most 512 bytes. Such a name needs no escaping
/// in a URL's path. An image's id, with "sha256:" or as 64 digits, is not a name.
[[nodiscard]] bool is_image_name(std::string_view text);

/// Tells whether the text is "sha256:" and 64 digits.
[[nodiscard]] bool is_image_id(std::string_view text);

/// Returns Docker's familiar form with the default tag, so "docker.io/library/python" gives
/// "python:latest". A digest replaces the tag. A text that is not a name is returned unchanged.
///
/// Give an engine this form, since it takes a bare word such as "cafe" for the start of an id.
[[nodiscard]] std::string short_image_name(std::string_view name);

[[nodiscard]] bool is_image_pattern(std::string_view text);

/// Tells whether a valid pattern matches images that anyone can publish, as `*` and `ghcr.io/*/app`
/// do, or all of Docker Hub's official images.
[[nodiscard]] bool is_broad_image_pattern(std::string_view pattern);

/// Tells whether the name is that of a language's image, or matches one of `docker.images`.
[[nodiscard]] bool allows_image(const PolicySpec& policy, std::string_view name);

/// Tells whether one entry of the policy allows every image that a valid pattern matches.
[[nodiscard]] bool allows_image_pattern(const PolicySpec& policy, std::string_view pattern);

}  // namespace mayfly
