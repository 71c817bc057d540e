#include "backend/images/store.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <utility>

#include "backend/images/description.hpp"
#include "backend/images/tree.hpp"
#include "base/crypto.hpp"
#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/json.hpp"
#include "wire/frames.hpp"

namespace mayfly::images {
namespace {

constexpr int format_version = 1;

std::string link_name_of(const std::string& name) { return sha256(full_name(name)); }

Expected<std::string> link_of(const std::string& name) {
  const auto names = cache::folder("names");
  if (!names) return failure(names);
  return *names + "/" + link_name_of(name);
}

// Returns an empty path if the link leads nowhere.
std::string folder_behind(const std::string& link) {
  std::error_code ignored;
  return std::filesystem::canonical(link, ignored);
}

// The name may move on, and its folder be removed, between the look and the lock. The look is then
// repeated. The result has no lock if the link leads nowhere.
cache::LockedFolder lock_folder_behind(const std::string& link) {
  cache::LockedFolder folder;
  while (!folder.lock) {
    const std::string path = folder_behind(link);
    if (path == folder.path) break;
    folder = cache::lock_shared(path);
  }
  return folder;
}

// Adds the mount points and files that a sandbox needs, since a read-only root can get none later.
Expected<void> prepare_root(const std::string& folder) {
  Tree root(folder);
  const std::string volume(wire::volume_path.substr(1));
  const std::vector<std::string> mount_points{"proc",      "sys",       "dev", "tmp",
                                              "workspace", "home/user", volume};
  for (const std::string& path : mount_points) {
    if (!root.put_folder(path)) return unwritable(std::filesystem::path(folder) / path);
  }
  const std::vector<std::pair<std::string, std::string>> files{
      {"etc/hosts", "127.0.0.1 localhost sandbox\n"},
      {"etc/hostname", "sandbox\n"},
      {"etc/resolv.conf", ""}};
  for (const auto& [path, content] : files) {
    if (!root.put_file(path, content)) return unwritable(folder + "/etc");
  }
  if (geteuid() != 0) close_private_files(folder);
  return {};
}

Expected<void> write_record(const CachedImage& image) {
  const Json record{{"version", format_version},
                    {"name", full_name(image.name)},
                    {"id", image.settings.id},
                    {"env", image.settings.env},
                    {"engine", image.origin.engine},
                    {"engine_version", image.origin.version},
                    {"original", to_record(image.settings.original)}};
  return create_file(image.folder.path + "/image.json", dump(record));
}

// Returns null if the record cannot be read.
Json read_record(const std::string& folder) {
  const auto text = read_file(folder + "/image.json", {8 * mib});
  if (!text) return nullptr;
  return parse_json(*text).value_or(Json());
}

// Points the image's name at its folder in one step, once its files are on the disk.
Expected<void> publish(const CachedImage& image) {
  const auto link = link_of(image.name);
  if (!link) return failure(link);
  const std::string target =
      "../images/" + std::filesystem::path(image.folder.path).filename().string();
  const std::string new_link = image.folder.path + "/link";
  if (syncfs(image.folder.lock.get()) != 0) return unwritable(*link);
  if (symlink(target.c_str(), new_link.c_str()) != 0) return unwritable(*link);
  if (rename(new_link.c_str(), link->c_str()) != 0) return unwritable(*link);
  return {};
}

std::int64_t size_of_files(const std::string& folder) {
  namespace fs = std::filesystem;
  std::int64_t total = 0;
  std::error_code error;
  fs::recursive_directory_iterator entry(folder, fs::directory_options::skip_permission_denied,
                                         error);
  for (; !error && entry != fs::end(entry); entry.increment(error)) {
    struct stat status {};
    if (lstat(entry->path().c_str(), &status) == 0 && S_ISREG(status.st_mode))
      total += status.st_size;
  }
  return total;
}

Expected<void> fill_and_publish(CachedImage& image, const Unpack& unpack) {
  auto settings = unpack(image.folder.path);
  if (!settings) return failure(settings);
  image.settings = std::move(*settings);
  ImageInfo& original = image.settings.original;
  if (original.size == 0) original.size = size_of_files(image.root());
  auto prepared = prepare_root(image.root());
  if (!prepared) return prepared;
  auto recorded = write_record(image);
  if (!recorded) return recorded;
  return publish(image);
}

// It is also true if the names cannot be read, as when the descriptors have run out.
bool may_have_name(const std::string& names_folder, const std::string& image_folder) {
  std::error_code error;
  std::filesystem::directory_iterator link(names_folder, error);
  while (!error && link != std::filesystem::directory_iterator()) {
    if (folder_behind(link->path()) == image_folder) return true;
    link.increment(error);
  }
  return static_cast<bool>(error);
}

// Returns null if the link leads to no image. The image has its full name.
std::shared_ptr<CachedImage> image_behind(const std::string& link) {
  cache::LockedFolder folder = lock_folder_behind(link);
  if (!folder.lock) return nullptr;
  const Json record = read_record(folder.path);
  if (member(record, "version") != format_version) return nullptr;

  Settings settings{text_of(member(record, "id")), {}};
  for (const Json& entry : member(record, "env")) settings.env.push_back(text_of(entry));
  // A record from an earlier release has only the id and the variables.
  settings.original = record.contains("original")
                          ? info_from_record(record["original"])
                          : ImageInfo{.id = settings.id, .env = settings.env};
  Origin origin{text_of(member(record, "engine")), text_of(member(record, "engine_version"))};
  return std::make_shared<CachedImage>(CachedImage{
      text_of(member(record, "name")), std::move(settings), std::move(origin), std::move(folder)});
}

}  // namespace

Expected<ImagePtr> find(const std::string& name) {
  const auto link = link_of(name);
  if (!link) return failure(link);
  auto image = image_behind(*link);
  if (image) image->name = name;
  return image;
}

Expected<std::vector<ImagePtr>> find_all() {
  const auto names = cache::folder("names");
  if (!names) return failure(names);
  std::vector<ImagePtr> found;
  for (const std::string& path : cache::entries(*names)) {
    std::error_code ignored;
    if (!std::filesystem::is_symlink(path, ignored)) continue;
    if (ImagePtr image = image_behind(path)) found.push_back(std::move(image));
  }
  return found;
}

std::string fingerprint(const std::vector<std::string>& names) {
  // This is called for every run. It only tells when to look again, and that look checks the cache.
  const std::string links = cache::unchecked_path("names") + "/";
  std::string targets;
  for (const std::string& name : names) {
    std::error_code ignored;
    targets += std::filesystem::read_symlink(links + link_name_of(name), ignored).string();
    targets += '\n';
  }
  return targets;
}

Expected<ImagePtr> add(const std::string& name, const Origin& origin, const Unpack& unpack) {
  auto folder = cache::create_locked("images", random_hex(8));
  if (!folder) return failure(folder);
  auto image = std::make_shared<CachedImage>(CachedImage{name, {}, origin, std::move(*folder)});
  const auto added = fill_and_publish(*image, unpack);
  if (!added) image->folder.lock.reset();
  // This removes the name's previous folder, or after a failure the new one.
  remove_unused();
  if (!added) return failure(added);
  return image;
}

Expected<bool> remove_name(const std::string& name) {
  const auto link = link_of(name);
  if (!link) return failure(link);
  if (unlink(link->c_str()) != 0) {
    if (errno == ENOENT) return false;
    return unwritable(*link);
  }
  remove_unused();
  return true;
}

std::vector<std::string> remove_unused() {
  const auto names_folder = cache::folder("names");
  if (!names_folder) return {};
  const auto images_folder = cache::folder("images");
  if (!images_folder) return {};
  std::vector<std::string> removed;
  for (const std::string& path : cache::entries(*images_folder)) {
    // The names are read under the lock, since an import names its folder before it unlocks it.
    const cache::LockedFolder unused = cache::try_lock_exclusive(path);
    if (!unused.lock || may_have_name(*names_folder, path)) continue;
    cache::remove_tree(path);
    removed.push_back(path);
  }
  return removed;
}

}  // namespace mayfly::images
