#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "lint/source_file.hpp"
#include "mayfly/error.hpp"

namespace mayfly::linter {

/// The files that one input leads to. Each is read once, and lives as long as this object.
class Sources {
 public:
  /// Adds a file whose bytes are at hand. It takes the place of any file of that name on the disk.
  SourceFile& add(const std::string& name, std::string bytes);

  /// Fails if the path is no regular file, if the file is larger than 8MiB, or if the files
  /// together would be larger than 16MiB.
  [[nodiscard]] Expected<SourceFile*> read(const std::string& path);

  /// Whether the file was added, or is a regular file on the disk.
  [[nodiscard]] bool exists(const std::string& path) const;

 private:
  std::map<std::string, std::unique_ptr<SourceFile>> files_;  // The key is a normal path.
  std::int64_t total_size_ = 0;
};

}  // namespace mayfly::linter
