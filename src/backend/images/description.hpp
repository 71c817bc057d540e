#pragma once

#include <string>
#include <vector>

#include "base/json.hpp"
#include "plan/image_info.hpp"

/// These functions translate between an ImageInfo and JSON. What is missing, or has another type,
/// reads as empty.
namespace mayfly::images {

/// Reads the "config" object of an OCI image, which is also the "Config" of Docker's inspection.
[[nodiscard]] ImageInfo info_from_config(std::string id, const Json& config);

/// These two write and read the form in which the cache keeps a description. It has no names.
[[nodiscard]] Json to_record(const ImageInfo& info);
[[nodiscard]] ImageInfo info_from_record(const Json& record);

/// Reads an RFC 3339 time as seconds since 1970, or returns 0.
[[nodiscard]] std::int64_t seconds_of_time(const std::string& text);

/// Returns a whole number's value, or 0 for any other type of value.
[[nodiscard]] std::int64_t whole_number_of(const Json& value);

/// Adds the image to the list, or its names to the list's image of the same id. It leaves out the
/// names that the list has already, and the image if it then has none.
void add_to_list(std::vector<ImageInfo>& list, ImageInfo image);

}  // namespace mayfly::images
