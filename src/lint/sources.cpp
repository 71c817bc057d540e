#include "lint/sources.hpp"

#include <sys/stat.h>

#include <utility>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "lint/model.hpp"
#include "lint/paths.hpp"

namespace mayfly::linter {
namespace {

constexpr Bytes max_total_size{16 * mib};

}  // namespace

SourceFile& Sources::add(const std::string& name, std::string bytes) {
  total_size_ += std::ssize(bytes);
  std::unique_ptr<SourceFile>& file = files_[normal_path(name)];
  if (!file) file = std::make_unique<SourceFile>(name, std::move(bytes));
  return *file;
}

Expected<SourceFile*> Sources::read(const std::string& path) {
  if (const auto known = files_.find(normal_path(path)); known != files_.end()) {
    return known->second.get();
  }
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return unreadable(path);
  // Reading anything else, such as a pipe, could block for ever.
  if (!S_ISREG(status.st_mode)) {
    return fail("unreadable_file", quote(path) + " is no regular file", "Name a file.");
  }
  if (status.st_size <= max_file_size.count &&
      total_size_ + status.st_size > max_total_size.count) {
    return fail("too_large",
                "with " + quote(path) + ", the project's files are larger than " +
                    format_size(max_total_size),
                "Split the project.");
  }
  auto bytes = read_file(path, max_file_size);
  if (!bytes) return failure(bytes);
  return &add(path, std::move(*bytes));
}

bool Sources::exists(const std::string& path) const {
  struct stat status {};
  if (stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode)) return true;
  return files_.contains(normal_path(path));
}

}  // namespace mayfly::linter
