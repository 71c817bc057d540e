#include "supervisor/describe.hpp"

#include <cerrno>

#include "supervisor/file_details.hpp"
#include "supervisor/files.hpp"

namespace mayfly::supervisor {
namespace {

// Sends entries with their details, until one passes a limit.
class DetailedListing {
 public:
  explicit DetailedListing(const Replies& replies) : replies_(replies) {}

  void add(const std::string& path, const struct stat& status) {
    if (fault_) return;
    if (const int error = send(path, status); error != 0) {
      fault_ = wire::Fault{.name = path, .error = error};
    }
  }
  [[nodiscard]] const std::optional<wire::Fault>& fault() const { return fault_; }

 private:
  int send(const std::string& path, const struct stat& status) {
    ++count_;
    if (count_ > wire::max_listed) return E2BIG;
    wire::Entry entry{.path = path};
    if (!describe_entry(path, status, entry)) return EMSGSIZE;
    const std::string payload = wire::encode(std::move(entry));
    size_ += payload.size();
    if (size_ > wire::max_listing_size) return EOVERFLOW;
    replies_.send(wire::Type::entry, payload);
    return 0;
  }

  Replies replies_;
  std::size_t count_ = 0;
  std::size_t size_ = 0;
  std::optional<wire::Fault> fault_;
};

int list_with_details(const wire::Access& access, DetailedListing& listing) {
  struct stat status {};
  if (access.limit == 0) {
    if (lstat(access.path.c_str(), &status) != 0) return errno;
    listing.add(access.path, status);
    return 0;
  }
  if (stat(access.path.c_str(), &status) != 0) return errno;
  if (!S_ISDIR(status.st_mode)) return ENOTDIR;
  walk(access.path, access.limit, std::bind_front(&DetailedListing::add, &listing), Caches::visit);
  return 0;
}

}  // namespace

std::optional<wire::Fault> describe(const wire::Access& access, const Replies& replies) {
  DetailedListing listing(replies);
  const int error = list_with_details(access, listing);
  if (error != 0) return wire::Fault{.name = access.path, .error = error};
  if (!listing.fault()) replies.send(wire::Type::done, wire::encode(wire::Count{}));
  return listing.fault();
}

}  // namespace mayfly::supervisor
