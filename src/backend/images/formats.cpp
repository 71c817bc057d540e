#include "backend/images/formats.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>

#include "backend/common/cache.hpp"
#include "backend/images/tree.hpp"
#include "base/crypto.hpp"
#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/json.hpp"
#include "base/text.hpp"

namespace mayfly::images {
namespace {

constexpr Bytes max_document{4 * mib};
constexpr int max_nesting = 4;
constexpr std::string_view architecture =
    std::string_view(MAYFLY_ARCHITECTURE) == "x86_64"    ? "amd64"
    : std::string_view(MAYFLY_ARCHITECTURE) == "aarch64" ? "arm64"
                                                         : MAYFLY_ARCHITECTURE;

Expected<std::string> text_in(const Expected<Fd>& file, const std::string& name) {
  return file ? read_to_end(file->get(), name, max_document) : failure(file);
}

Json document_in(const Expected<Fd>& file) {
  return text_in(file, "")
      .and_then([](const std::string& text) { return parse_json(text); })
      .value_or(Json());
}

bool is_for_this_host(const std::string& system, const std::string& machine) {
  return (machine.empty() || machine == architecture) && (system.empty() || system == "linux");
}

// `read` takes whatever names the config and the layers.
Expected<Settings> stack(const BlobReader& read, const std::string& config,
                         const std::vector<std::string>& layers, const std::string& name,
                         const std::string& folder, const std::stop_token& stop) {
  const auto text = text_in(read(config), name);
  if (!text) return failure(text);
  const Json details = parse_json(*text).value_or(Json());
  if (!details.is_object() || layers.empty())
    return bad_image(name, "its config or its layers are missing");
  const auto platform = check_platform(name, text_of(member(details, "os")),
                                       text_of(member(details, "architecture")));
  if (!platform) return failure(platform);
  Tree root(folder + "/root");
  for (const std::string& layer : layers) {
    const auto done =
        read(layer).and_then([&](const Fd& tar) { return root.unpack(tar.get(), name, stop); });
    if (!done) return failure(done);
  }
  Settings settings{"sha256:" + sha256(*text), {}};
  for (const Json& entry : member(member(details, "config"), "Env"))
    settings.env.push_back(text_of(entry));
  return settings;
}

// The only one, or the one that `is_named` accepts.
template <class Named>
Expected<Json> choose(const Json& images, const std::string& name, Named is_named) {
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
  const auto image = choose(manifest, name, [&](const Json& one) {
    const Json& tags = member(one, "RepoTags");
    return std::any_of(tags.begin(), tags.end(),
                       [&](const Json& tag) { return full_name(text_of(tag)) == full_name(name); });
  });
  if (!image) return failure(image);
  std::vector<std::string> layers;
  for (const Json& layer : member(*image, "Layers")) layers.push_back(text_of(layer));
  return stack(read, text_of(member(*image, "Config")), layers, name, folder, stop);
}

Expected<Settings> from_oci_layout(const BlobReader& read, const std::string& name,
                                   const std::string& folder, const std::stop_token& stop) {
  const Json index = document_in(read("index.json"));
  const auto image = choose(member(index, "manifests"), name, [&](const Json& one) {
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

Expected<std::string> digest_of(const Fd& file, const std::string& path) {
  Sha256 hash;
  std::string buffer(mib, '\0');
  ssize_t count = 0;
  for (off_t at = 0; (count = pread(file.get(), buffer.data(), buffer.size(), at)) > 0; at += count)
    hash.add({buffer.data(), static_cast<std::size_t>(count)});
  // A pipe cannot be read twice.
  if (count < 0 && errno != ESPIPE) return bad_image(path, errno_text(errno));
  return "sha256:" + (count == 0 ? hash.finish() : random_hex(32));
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
  const std::size_t slash = name.find('/');
  const std::string first = name.substr(0, slash);
  const bool has_registry =
      slash != std::string::npos &&
      (first == "localhost" || first.find_first_of(".:") != std::string::npos);
  std::string path = first == "docker.io" && has_registry ? name.substr(slash + 1) : name;
  if (!has_registry || first == "docker.io")
    path.insert(0, contains(path, "/") ? "docker.io/" : "docker.io/library/");
  return path.find_first_of(":@", path.rfind('/')) == std::string::npos ? path + ":latest" : path;
}

Expected<Settings> unpack_blobs(const BlobReader& read, const std::string& digest,
                                const std::string& name, const std::string& folder,
                                const std::stop_token& stop) {
  auto blob = read(digest);
  for (int nesting = 0; blob && nesting < max_nesting; ++nesting) {
    const Json document = document_in(blob);
    if (document.contains("layers")) {
      std::vector<std::string> layers;
      for (const Json& layer : document["layers"])
        layers.push_back(text_of(member(layer, "digest")));
      return stack(read, text_of(member(member(document, "config"), "digest")), layers, name,
                   folder, stop);
    }
    const Json& choices = member(document, "manifests");
    const auto ours = std::find_if(choices.begin(), choices.end(), [](const Json& one) {
      const Json& platform = member(one, "platform");
      return is_for_this_host(text_of(member(platform, "os")),
                              text_of(member(platform, "architecture")));
    });
    if (ours == choices.end()) break;
    blob = read(text_of(member(*ours, "digest")));
  }
  return blob ? bad_image(name, fmt::format("it has no manifest for linux/{}", architecture))
              : failure(blob);
}

Expected<Settings> unpack_archive(const std::string& file, const std::string& name,
                                  const std::string& folder, const std::stop_token& stop) {
  const Fd tar(file == "-" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                           : open(file.c_str(), O_RDONLY | O_CLOEXEC));
  if (!tar) return unreadable(file);
  const std::string outer = folder + "/archive";
  Tree archive(outer);
  if (const auto unpacked = archive.unpack(tar.get(), file, stop); !unpacked)
    return failure(unpacked);
  const BlobReader read = [&](const std::string& path) -> Expected<Fd> {
    if (Fd found = archive.open_file(path)) return found;
    return bad_image(file, fmt::format("it has no {}", quote(path)));
  };
  const Json manifest = document_in(read("manifest.json"));
  const bool saved =
      manifest.is_array() && !manifest.empty() && manifest.front().contains("Layers");
  if (saved || read("oci-layout")) {
    auto settings = saved ? from_docker_save(read, manifest, name, folder, stop)
                          : from_oci_layout(read, name, folder, stop);
    cache::remove_tree(outer);
    return settings;
  }
  if (std::ranges::none_of(cache::entries(outer), [](const std::string& path) {
        return path.ends_with("/bin") || path.ends_with("/usr");
      }))
    return bad_image(file, "it has no bin or usr at its top, and no image's manifest");
  if (rename(outer.c_str(), (folder + "/root").c_str()) != 0) return unwritable(folder);
  return digest_of(tar, file).map([](const std::string& id) { return Settings{id, {}}; });
}

}  // namespace mayfly::images
