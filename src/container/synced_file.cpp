#include "container/synced_file.hpp"

#include <fcntl.h>

#include <ctime>
#include <tuple>

#include "base/crypto.hpp"
#include "base/files.hpp"

namespace mayfly::container {
namespace {

// This is longer than the tick of any filesystem's clock. FAT's, at two seconds, is the coarsest.
constexpr std::time_t settling_seconds = 3;

auto marks_of_change(const struct stat& status) {
  return std::tie(status.st_dev, status.st_ino, status.st_size, status.st_mtim.tv_sec,
                  status.st_mtim.tv_nsec, status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
}

}  // namespace

std::uint32_t copied_mode(std::uint32_t mode) {
  return mode & ~static_cast<std::uint32_t>(S_ISUID | S_ISGID);
}

std::optional<struct stat> status_if_settled(const struct stat& status) {
  if (status.st_ctim.tv_sec > std::time(nullptr) - settling_seconds) return std::nullopt;
  return status;
}

Expected<bool> has_synced_content(const HostFile& file, const struct stat& status,
                                  SyncedFile& synced) {
  if (!S_ISREG(synced.mode) || status.st_size != synced.size) return false;
  if (synced.settled_status && marks_of_change(*synced.settled_status) == marks_of_change(status)) {
    return true;
  }

  struct stat opened_status {};
  const auto opened = open_regular_file(file, O_RDONLY, opened_status);
  if (!opened) return failure(opened);
  const auto settled = status_if_settled(opened_status);
  const auto content = read_to_end(opened->get(), file.path, {synced.size});
  if (!content || sha256(*content) != synced.digest) return false;
  synced.settled_status = settled;
  return true;
}

}  // namespace mayfly::container
