#include "backend/images/formats.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "backend/common/cache.hpp"
#include "backend/images/description.hpp"
#include "backend/images/tree.hpp"
#include "base/architecture.hpp"
#include "base/crypto.hpp"
#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "base/time.hpp"

namespace mayfly::images {
namespace {

constexpr Bytes max_document{4 * mib};
// An index of platforms may point to another index, up to this depth.
constexpr int max_nesting = 4;

constexpr std::string_view architecture = go_architecture(MAYFLY_ARCHITECTURE);

Expected<std::string> text_in(const Expected<Fd>& file, const std::string& name) {
  if (!file) return failure(file);
  return read_to_end(file->get(), name, max_document);
}

// Returns null if the file is missing or is not JSON.
Json document_in(const Expected<Fd>& file) {
  const auto text = text_in(file, "");
  if (!text) return nullptr;
  return parse_json(*text).value_or(Json());
}

bool is_for_this_host(const std::string& system, const std::string& machine) {
  return (machine.empty() || machine == architecture) && (system.empty() || system == "linux");
}

Expected<ImageInfo> read_config(const Expected<Fd>& file, const std::string& name) {
  const auto text = text_in(file, name);
  if (!text) return failure(text);
  const Json details = parse_json(*text).value_or(Json());
  if (!details.is_object()) return bad_image(name, "its config or its layers are missing");
  const auto platform = check_platform(name, text_of(member(details, "os")),
                                       text_of(member(details, "architecture")));
  if (!platform) return failure(platform);
  ImageInfo info = info_from_config("sha256:" + sha256(*text), member(details, "config"));
  info.created_seconds = seconds_of_time(text_of(member(details, "created")));
  return info;
}

// Returns the manifest that has the digest, or this host's from the index that has it.
Expected<Json> find_manifest(const BlobReader& read, const std::string& digest,
                             const std::string& name) {
  auto blob = read(digest);
  for (int nesting = 0; blob && nesting < max_nesting; ++nesting) {
    Expected<Json> document(tl::in_place, document_in(blob));
    if (document->contains("layers")) return document;
    const Json& choices = member(*document, "manifests");
    const auto ours = std::find_if(choices.begin(), choices.end(), [](const Json& one) {
      const Json& platform = member(one, "platform");
      return is_for_this_host(text_of(member(platform, "os")),
                              text_of(member(platform, "architecture")));
    });
    if (ours == choices.end()) break;
    blob = read(text_of(member(*ours, "digest")));
  }
  if (!blob) return failure(blob);
  return bad_image(name, fmt::format("it has no manifest for linux/{}", architecture));
}

std::string config_digest(const Json& manifest) {
  return text_of(member(member(manifest, "config"), "digest"));
}

// `config` and `layers` are digests or paths, whichever `read` takes.
Expected<Settings> unpack_layers(const BlobReader& read, const std::string& config,
                                 const std::vector<std::string>& layers, const std::string& name,
                                 const std::string& folder, const std::stop_token& stop) {
  const auto info = read_config(read(config), name);
  if (!info) return failure(info);
  if (layers.empty()) return bad_image(name, "its config or its layers are missing");
  Tree root(folder + "/root");
  for (const std::string& layer : layers) {
    const auto tar = read(layer);
    if (!tar) return failure(tar);
    const auto unpacked = root.unpack(tar->get(), name, stop);
    if (!unpacked) return failure(unpacked);
  }
  return Settings{info->id, info->env, *info};
}

// Returns the archive's only image, or else the one that `is_named` accepts.
template <class Named>
Expected<Json> choose_image(const Json& images, const std::string& name, Named is_named) {
  const auto found =
      images.size() == 1 ? images.begin() : std::find_if(images.begin(), images.end(), is_named);
  if (found != images.end()) return Expected<Json>(tl::in_place, *found);
  return fail("bad_image",
              fmt::format("the archive has {} images, and none is called {}", images.size(), name),
              "Import it under the name that one has there, or save that one alone.");
}

Expected<Settings> from_docker_save(const BlobReader& read, const Json& manifest,
                                    const std::string& name, const std::string& folder,
                                    const std::stop_token& stop) {
  const auto image = choose_image(manifest, name, [&](const Json& one) {
    const Json& tags = member(one, "RepoTags");
    return std::any_of(tags.begin(), tags.end(),
                       [&](const Json& tag) { return full_name(text_of(tag)) == full_name(name); });
  });
  if (!image) return failure(image);
  std::vector<std::string> layers;
  for (const Json& layer : member(*image, "Layers")) layers.push_back(text_of(layer));
  return unpack_layers(read, text_of(member(*image, "Config")), layers, name, folder, stop);
}

Expected<Settings> from_oci_layout(const BlobReader& read, const std::string& name,
                                   const std::string& folder, const std::stop_token& stop) {
  const Json index = document_in(read("index.json"));
  const auto image = choose_image(member(index, "manifests"), name, [&](const Json& one) {
    return std::ranges::any_of(
        std::array{"io.containerd.image.name", "org.opencontainers.image.ref.name"},
        [&](const char* key) {
          return full_name(text_of(member(member(one, "annotations"), key))) == full_name(name);
        });
  });
  if (!image) return failure(image);
  const auto read_blob = [&](std::string digest) {
    std::ranges::replace(digest, ':', '/');
    return read("blobs/" + digest);
  };
  return unpack_blobs(read_blob, text_of(member(*image, "digest")), name, folder, stop);
}

// Returns the id for an image that was imported as a root filesystem's tar.
Expected<std::string> id_of_tar(const Fd& file, const std::string& path) {
  Sha256 hash;
  std::string buffer(mib, '\0');
  off_t offset = 0;
  while (true) {
    const ssize_t count = pread(file.get(), buffer.data(), buffer.size(), offset);
    if (count == 0) return "sha256:" + hash.finish();
    // A pipe cannot be read twice, so its image gets a random id.
    if (count < 0 && errno == ESPIPE) return "sha256:" + random_hex(32);
    if (count < 0) return bad_image(path, errno_text(errno));
    hash.add({buffer.data(), static_cast<std::size_t>(count)});
    offset += count;
  }
}

bool looks_like_a_root(const std::string& folder) {
  return std::ranges::any_of(cache::entries(folder), [](const std::string& path) {
    return path.ends_with("/bin") || path.ends_with("/usr");
  });
}

// Whether the name starts with a registry's host, and not with a user of Docker Hub.
bool names_a_registry(const std::string& name) {
  const std::size_t slash = name.find('/');
  if (slash == std::string::npos) return false;
  const std::string first_part = name.substr(0, slash);
  return first_part == "localhost" || first_part.find_first_of(".:") != std::string::npos;
}

}  // namespace

Expected<void> check_platform(const std::string& name, const std::string& system,
                              const std::string& machine) {
  if (is_for_this_host(system, machine)) return {};
  return fail("bad_image",
              fmt::format("the image {} is for {}/{}", printable(name), printable(system),
                          printable(machine)),
              fmt::format("Use one for linux/{0}: pull or build it with --platform linux/{0}.",
                          architecture));
}

std::string full_name(const std::string& name) {
  const std::string docker_hub = "docker.io/";
  std::string full = names_a_registry(name) ? name : docker_hub + name;
  const bool is_official =
      full.starts_with(docker_hub) && !contains(full.substr(docker_hub.size()), "/");
  if (is_official) full.insert(docker_hub.size(), "library/");
  const bool has_tag_or_digest = full.find_first_of(":@", full.rfind('/')) != std::string::npos;
  return has_tag_or_digest ? full : full + ":latest";
}

Expected<Settings> unpack_blobs(const BlobReader& read, const std::string& digest,
                                const std::string& name, const std::string& folder,
                                const std::stop_token& stop) {
  const auto manifest = find_manifest(read, digest, name);
  if (!manifest) return failure(manifest);
  std::vector<std::string> layers;
  for (const Json& layer : member(*manifest, "layers")) {
    layers.push_back(text_of(member(layer, "digest")));
  }
  return unpack_layers(read, config_digest(*manifest), layers, name, folder, stop);
}

Expected<ImageInfo> describe_blobs(const BlobReader& read, const std::string& digest,
                                   const std::string& name) {
  const auto manifest = find_manifest(read, digest, name);
  if (!manifest) return failure(manifest);
  auto info = read_config(read(config_digest(*manifest)), name);
  if (!info) return info;
  for (const Json& layer : member(*manifest, "layers")) {
    info->size += std::clamp<std::int64_t>(whole_number_of(member(layer, "size")), 0, 1024 * gib);
  }
  return info;
}

Expected<Settings> unpack_archive(const std::string& file, const std::string& name,
                                  const std::string& folder, const std::stop_token& stop) {
  const Fd tar(file == "-" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                           : open(file.c_str(), O_RDONLY | O_CLOEXEC));
  if (!tar) return unreadable(file);
  // Only the unpacked archive shows which of the three formats it has.
  const std::string contents = folder + "/archive";
  Tree archive(contents);
  const auto unpacked = archive.unpack(tar.get(), file, stop);
  if (!unpacked) return failure(unpacked);

  const BlobReader read = [&](const std::string& path) -> Expected<Fd> {
    Fd found = archive.open_file(path);
    if (!found) return bad_image(file, fmt::format("it has no {}", quote(path)));
    return found;
  };
  const Json manifest = document_in(read("manifest.json"));
  const bool is_docker_save =
      manifest.is_array() && !manifest.empty() && manifest.front().contains("Layers");
  const bool is_oci_layout = read("oci-layout").has_value();
  if (is_docker_save || is_oci_layout) {
    auto settings = is_docker_save ? from_docker_save(read, manifest, name, folder, stop)
                                   : from_oci_layout(read, name, folder, stop);
    cache::remove_tree(contents);
    return settings;
  }

  if (!looks_like_a_root(contents)) {
    return bad_image(file, "it has no bin or usr at its top, and no image's manifest");
  }
  if (rename(contents.c_str(), (folder + "/root").c_str()) != 0) return unwritable(folder);
  const auto id = id_of_tar(tar, file);
  if (!id) return failure(id);
  return Settings{*id, {}, {.id = *id, .created_seconds = unix_seconds()}};
}

}  // namespace mayfly::images
