#include "cli/out_folder.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <filesystem>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "base/write_all.hpp"

namespace mayfly::cli {
namespace {

Failure unwritable(const std::string& path) {
  const int error = errno;
  return fail("unwritable_file", fmt::format("cannot write {}: {}", quote(path), errno_text(error)),
              "Give --out a folder that you may write to, with no link or other file in the way.");
}

}  // namespace

Expected<Fd> open_out_folder(const std::string& path) {
  std::error_code ignored;
  std::filesystem::create_directories(path, ignored);
  Fd folder(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!folder || access(path.c_str(), W_OK) != 0) return unwritable(path);
  return folder;
}

Expected<void> save_file(const Fd& folder, const File& file) {
  auto parts = split(file.path, '/');
  const std::string name(parts.back());
  parts.pop_back();
  Fd inner;
  int parent = folder.get();
  for (const std::string_view part : parts) {
    const std::string step(part);
    mkdirat(parent, step.c_str(), 0777);
    inner = Fd(openat(parent, step.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    if (!inner) return unwritable(file.path);
    parent = inner.get();
  }
  // An existing file may be a link to elsewhere, so it is replaced and not written through.
  unlinkat(parent, name.c_str(), 0);
  const Fd out(openat(parent, name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (!out || !write_all(out.get(), file.content)) return unwritable(file.path);
  return {};
}

}  // namespace mayfly::cli
