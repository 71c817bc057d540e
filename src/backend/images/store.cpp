#include "backend/images/store.hpp"

#include <filesystem>

#include "backend/images/tree.hpp"
#include "base/crypto.hpp"
#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/json.hpp"
#include "wire/frames.hpp"

namespace mayfly::images {
namespace {

constexpr int format_version = 1;

Expected<std::string> link_of(const std::string& name) {
  return cache::folder("names").map(
      [&](const std::string& names) { return names + "/" + sha256(full_name(name)); });
}

// Empty if the link leads nowhere.
std::string folder_behind(const std::string& link) {
  std::error_code ignored;
  return std::filesystem::canonical(link, ignored);
}

// A read-only root can get no mount point later.
Expected<void> furnish(const std::string& folder) {
  Tree root(folder);
  for (const std::string_view path : {std::string_view("proc"),
                                      {"sys"},
                                      {"dev"},
                                      {"tmp"},
                                      {"workspace"},
                                      {"home/user"},
                                      wire::volume_path.substr(1)}) {
    if (!root.put_folder(std::string(path))) return unwritable(folder + "/" + std::string(path));
  }
  if (!root.put_file("etc/hosts", "127.0.0.1 localhost sandbox\n") ||
      !root.put_file("etc/hostname", "sandbox\n") || !root.put_file("etc/resolv.conf", "")) {
    return unwritable(folder + "/etc");
  }
  if (geteuid() != 0) close_private_files(folder);
  return {};
}

Expected<void> publish(const CachedImage& image) {
  const Json record{{"version", format_version},     {"name", full_name(image.name)},
                    {"id", image.settings.id},       {"env", image.settings.env},
                    {"engine", image.origin.engine}, {"engine_version", image.origin.version}};
  const auto link = create_file(image.folder.path + "/image.json", dump(record)).and_then([&] {
    return link_of(image.name);
  });
  if (!link) return failure(link);
  const std::string target =
      "../images/" + std::filesystem::path(image.folder.path).filename().string();
  const std::string fresh = image.folder.path + "/link";
  if (syncfs(image.folder.lock.get()) != 0 || symlink(target.c_str(), fresh.c_str()) != 0 ||
      rename(fresh.c_str(), link->c_str()) != 0)
    return unwritable(*link);
  return {};
}

}  // namespace

Expected<ImagePtr> find(const std::string& name) {
  const auto link = link_of(name);
  if (!link) return failure(link);
  cache::LockedFolder held;
  // The name may move on, and its folder go, between the look and the lock.
  for (std::string path; !held.lock && (path = folder_behind(*link)) != held.path;)
    held = cache::lock_shared(path);
  const Json record = read_file(held.path + "/image.json", {8 * mib})
                          .and_then([](const std::string& text) { return parse_json(text); })
                          .value_or(Json());
  if (!held.lock || member(record, "version") != format_version) return nullptr;
  Settings settings{text_of(member(record, "id")), {}};
  for (const Json& entry : member(record, "env")) settings.env.push_back(text_of(entry));
  return std::make_shared<const CachedImage>(
      CachedImage{name,
                  std::move(settings),
                  {text_of(member(record, "engine")), text_of(member(record, "engine_version"))},
                  std::move(held)});
}

std::string fingerprint(const std::vector<std::string>& names) {
  std::string text;
  for (std::error_code ignored; const std::string& name : names)
    text += std::filesystem::read_symlink(link_of(name).value_or(""), ignored).string() + "\n";
  return text;
}

Expected<ImagePtr> add(const std::string& name, const Origin& origin, const Unpack& unpack) {
  auto folder = cache::create_locked("images", random_hex(8));
  if (!folder) return failure(folder);
  auto image = std::make_shared<CachedImage>(CachedImage{name, {}, origin, std::move(*folder)});
  const auto added = unpack(image->folder.path)
                         .and_then([&](Settings settings) {
                           image->settings = std::move(settings);
                           return furnish(image->root());
                         })
                         .and_then([&] { return publish(*image); });
  if (!added) image->folder.lock.reset();
  collect();
  if (!added) return failure(added);
  return image;
}

Expected<bool> forget(const std::string& name) {
  const auto link = link_of(name);
  if (!link) return failure(link);
  if (unlink(link->c_str()) != 0)
    return errno == ENOENT ? Expected<bool>(false) : unwritable(*link);
  collect();
  return true;
}

std::vector<std::string> collect() {
  std::vector<std::string> removed;
  const auto names = cache::folder("names");
  const auto has_name = [&](const std::string& path) {
    return std::ranges::any_of(cache::entries(*names), [&](const std::string& link) {
      return folder_behind(link) == path;
    });
  };
  for (const std::string& path :
       cache::entries(names ? cache::folder("images").value_or("") : "")) {
    // Looked at under the lock, since an import names its folder before it lets go.
    if (const cache::LockedFolder alone = cache::try_lock_exclusive(path);
        alone.lock && !has_name(path)) {
      cache::remove_tree(path);
      removed.push_back(path);
    }
  }
  return removed;
}

}  // namespace mayfly::images
