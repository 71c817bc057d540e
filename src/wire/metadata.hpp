#pragma once

#include <linux/limits.h>

#include <string_view>

#include "wire/messages.hpp"

/// A file's metadata is a list in which each key is followed by its value. In the sandbox, each
/// pair is an extended attribute.
namespace mayfly::wire {

/// An attribute's name is this and the key. E2B's clients expect to find them there.
constexpr std::string_view metadata_prefix = "user.e2b.";
constexpr std::size_t max_metadata_key = XATTR_NAME_MAX - metadata_prefix.size();
/// The most bytes that the names and values of one file's attributes have together.
constexpr std::size_t max_metadata_size = 4096;

[[nodiscard]] inline bool is_valid_metadata(const Texts& metadata) {
  if (metadata.size() % 2 != 0) return false;
  std::size_t size = 0;
  for (std::size_t at = 0; at < metadata.size(); at += 2) {
    const std::string& key = metadata[at];
    if (key.empty() || key.size() > max_metadata_key) return false;
    if (key.find('\0') != std::string::npos) return false;
    size += metadata_prefix.size() + key.size() + metadata[at + 1].size();
  }
  return size <= max_metadata_size;
}

}  // namespace mayfly::wire
