#include "container/images.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "container/live_sandbox.hpp"
#include "container/sandbox_files.hpp"
#include "policy/image_names.hpp"
#include "runner/runner_parts.hpp"

namespace mayfly::container {
namespace {

constexpr std::string_view id_prefix = "sha256:";
constexpr std::size_t max_known_folders = 1000;

bool could_be_id(std::string_view reference) {
  if (reference.starts_with(id_prefix)) reference.remove_prefix(id_prefix.size());
  return !reference.empty() &&
         reference.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

void hide_other_names(ImageInfo& image, const PolicySpec& policy) {
  std::erase_if(image.names, [&](const std::string& name) { return !allows_image(policy, name); });
}

// A language's own settings can forbid a pull, so they are kept for its images.
Language language_for_pull(const std::string& name, const PolicySpec& policy) {
  Language wanted;
  wanted.images = {name};
  wanted.run = {"true"};
  for (const auto& [language_name, language] : policy.languages) {
    const bool has_image = std::ranges::count(language.images, name, short_image_name) > 0;
    if (has_image && !language.packages.empty()) wanted.packages = language.packages;
  }
  return wanted;
}

}  // namespace

Failure Images::not_allowed(const std::string& reference) const {
  return fail("forbidden",
              fmt::format("Image: the policy {} does not allow the image {}",
                          quote(context_.policy().name()), quote(reference)),
              "Add its name to docker.images in the policy.");
}

Expected<std::vector<ImageInfo>> Images::list(const std::stop_token& stop) {
  auto images = context_.parts().backend.list_images(stop);
  if (!images) return images;
  for (ImageInfo& image : *images) hide_other_names(image, context_.spec());
  std::erase_if(*images, [](const ImageInfo& image) { return image.names.empty(); });
  return images;
}

Expected<ImageInfo> Images::find_by_name(const std::string& name, const std::stop_token& stop) {
  const std::string short_name = short_image_name(name);
  auto found = context_.parts().backend.describe_image(short_name, stop);
  if (!found) return failure(found);
  if (!found->has_value()) return fail("no_such_image", "No such image: " + short_name, "");
  ImageInfo image = std::move(**found);
  hide_other_names(image, context_.spec());
  std::erase(image.names, short_name);
  image.names.insert(image.names.begin(), short_name);
  return image;
}

Expected<ImageInfo> Images::find_by_id(const std::string& id, const std::stop_token& stop) {
  auto images = list(stop);
  if (!images) return failure(images);
  const std::string start = id.starts_with(id_prefix) ? id : std::string(id_prefix) + id;
  std::erase_if(*images, [&](const ImageInfo& image) { return !image.id.starts_with(start); });
  if (images->size() != 1) return not_allowed(id);
  return find_by_name(images->front().names.front(), stop);
}

Expected<ImageInfo> Images::find(const std::string& reference, const std::stop_token& stop) {
  const bool is_name = is_image_name(reference) && !reference.starts_with(id_prefix);
  if (is_name && allows_image(context_.spec(), reference)) {
    auto image = find_by_name(reference, stop);
    if (image || !could_be_id(reference)) return image;
    auto with_that_id = find_by_id(reference, stop);
    return with_that_id ? with_that_id : image;
  }
  if (could_be_id(reference)) return find_by_id(reference, stop);
  if (is_name) return not_allowed(reference);
  return fail("invalid_request", "invalid reference format: " + quote(reference),
              "Give an image's name, such as python:3.12-slim.");
}

Expected<bool> Images::pull(const std::string& name, service::Caller& caller) {
  const auto present = find(name, caller.stop);
  if (present) return false;
  if (present.error().code != "no_such_image") return failure(present);
  const auto slot = context_.service.admit(caller, service::Allowance::file_calls, {});
  if (!slot) return failure(slot);
  const Language language = language_for_pull(short_image_name(name), context_.spec());
  const auto spec = context_.parts().backend.find_spec(language, caller.stop);
  if (!spec) return failure(spec);
  return true;
}

Expected<bool> Images::has_folder(const ImageInfo& image, const std::string& path,
                                  const ContainerShape& shape, service::Caller& caller) {
  if (path == "/") return true;
  const std::pair key{image.id, path};
  {
    const std::lock_guard lock(known_folders_.mutex);
    const auto known = known_folders_.answers.find(key);
    if (known != known_folders_.answers.end()) return known->second;
  }
  const auto live = LiveSandbox::take(context_, shape, caller, service::Allowance::file_calls);
  if (!live) return failure(live);
  const auto info = stat_path((*live)->sandbox(), path, caller.stop);
  // A folder that the guest's user cannot reach is as good as none.
  const bool is_missing =
      !info && (info.error().code == "file_not_found" || info.error().code == "file_refused");
  if (!info && !is_missing) return failure(info);
  (*live)->expect_clean_exit();

  const bool is_folder = info && S_ISDIR(info->mode);
  const std::lock_guard lock(known_folders_.mutex);
  if (known_folders_.answers.size() >= max_known_folders) known_folders_.answers.clear();
  known_folders_.answers[key] = is_folder;
  return is_folder;
}

}  // namespace mayfly::container
