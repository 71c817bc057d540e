#include <fnmatch.h>

#include <algorithm>

#include "base/text.hpp"
#include "compat/docker/call.hpp"
#include "compat/docker/query.hpp"
#include "compat/docker/views.hpp"

namespace mayfly::compat::docker {
namespace {

// A pattern without a tag matches every tag.
bool matches_reference(const std::string& pattern, const std::string& name) {
  const std::string repository = name.substr(0, std::min(name.find('@'), name.rfind(':')));
  return fnmatch(pattern.c_str(), name.c_str(), FNM_PATHNAME) == 0 ||
         fnmatch(pattern.c_str(), repository.c_str(), FNM_PATHNAME) == 0;
}

Expected<http::Response> list_images(Call& call) {
  const auto filters = Filters::read(call.exchange.query, "dangling label reference");
  if (!filters) return failure(filters);
  auto images = call.engine.images().list(call.caller().stop);
  if (!images) return failure(images);

  // Old clients send the reference as a parameter of its own.
  const std::string old_reference = call.query("filter");
  const auto is_unwanted = [&](const std::string& name) {
    const auto matches = [&](const std::string& pattern) {
      return matches_reference(pattern, name);
    };
    return !filters->passes("reference", matches) ||
           (!old_reference.empty() && !matches(old_reference));
  };
  const bool wants_named = filters->passes("dangling", std::not_fn(is_true));
  Json listed = Json::array();
  for (ImageInfo& image : *images) {
    std::erase_if(image.names, is_unwanted);
    if (!wants_named || image.names.empty() || !filters->passes_labels(image.labels)) continue;
    listed.push_back(image_summary(image));
  }
  return http::json_reply(listed);
}

Expected<http::Response> inspect_image(Call& call) {
  const auto image = call.engine.images().find(call.reference, call.caller().stop);
  // Clients ask for images that may be absent, and go on only after a 404. Their pull is refused.
  if (!image && image.error().code == "forbidden") {
    return fail("no_such_image", "No such image: " + printable(call.reference, 255),
                "This socket shows only the images that docker.images in its policy allows.");
  }
  if (!image) return failure(image);
  return http::json_reply(image_details(*image));
}

Expected<http::Response> pull_image(Call& call) {
  if (auto checked = check_platform(call.exchange.query); !checked) return failure(checked);
  std::string name = call.query("fromImage");
  if (name.empty()) {
    return fail("forbidden", "fromSrc: an image cannot be imported through this socket",
                "Load it into the engine itself, and add its name to docker.images in the policy.");
  }
  const std::string tag = call.query("tag");
  if (!tag.empty()) {
    // The parameter replaces a tag or a digest in the name.
    name.resize(std::min(name.size(), name.find_first_of(":@", name.rfind('/') + 1)));
    name += (contains(tag, ":") ? "@" : ":") + tag;
  }
  const auto was_pulled = call.engine.images().pull(name, call.caller());
  if (!was_pulled) return failure(was_pulled);
  const std::string status =
      *was_pulled ? "Status: Downloaded newer image for " : "Status: Image is up to date for ";
  // Clients read the reply as a stream of lines, and docker-py needs it to be chunked.
  std::optional<std::string> line = dump({{"status", status + name}}) + "\r\n";
  return http::Response{.next_piece = [line]() mutable { return std::exchange(line, {}); }};
}

}  // namespace

Routes image_routes() {
  return {{"GET", "/images/json", list_images},
          {"GET", "/images/{}/json", inspect_image},
          {"POST", "/images/create", pull_image}};
}

}  // namespace mayfly::compat::docker
