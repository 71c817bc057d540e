#include "backend/images/description.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

#include "base/timestamp.hpp"

namespace mayfly::images {
namespace {

std::vector<std::string> texts_in(const Json& list) {
  std::vector<std::string> texts;
  for (const Json& item : list) texts.push_back(text_of(item));
  return texts;
}

}  // namespace

ImageInfo info_from_config(std::string id, const Json& config) {
  ImageInfo info{.id = std::move(id),
                 .entrypoint = texts_in(member(config, "Entrypoint")),
                 .command = texts_in(member(config, "Cmd")),
                 .env = texts_in(member(config, "Env")),
                 .directory = text_of(member(config, "WorkingDir")),
                 .stop_signal = text_of(member(config, "StopSignal"))};
  for (const auto& volume : member(config, "Volumes").items()) info.volumes.push_back(volume.key());
  for (const auto& label : member(config, "Labels").items()) {
    info.labels[label.key()] = text_of(label.value());
  }
  return info;
}

Json to_record(const ImageInfo& info) {
  Json volumes = Json::object();
  for (const std::string& path : info.volumes) volumes[path] = Json::object();
  const Json config{{"Entrypoint", info.entrypoint},
                    {"Cmd", info.command},
                    {"Env", info.env},
                    {"WorkingDir", info.directory},
                    {"StopSignal", info.stop_signal},
                    {"Volumes", volumes},
                    {"Labels", info.labels}};
  return {
      {"id", info.id}, {"created", info.created_seconds}, {"size", info.size}, {"config", config}};
}

ImageInfo info_from_record(const Json& record) {
  ImageInfo info = info_from_config(text_of(member(record, "id")), member(record, "config"));
  info.created_seconds = whole_number_of(member(record, "created"));
  info.size = whole_number_of(member(record, "size"));
  return info;
}

std::int64_t seconds_of_time(const std::string& text) {
  return parse_timestamp(text).value_or(Timestamp()).time_since_epoch() / std::chrono::seconds(1);
}

std::int64_t whole_number_of(const Json& value) {
  return value.is_number_integer() ? value.get<std::int64_t>() : 0;
}

void add_to_list(std::vector<ImageInfo>& list, ImageInfo image) {
  std::erase_if(image.names, [&](const std::string& name) {
    return std::ranges::any_of(
        list, [&](const ImageInfo& listed) { return std::ranges::count(listed.names, name) > 0; });
  });
  if (image.names.empty()) return;
  const auto same = std::ranges::find(list, image.id, &ImageInfo::id);
  if (same == list.end()) {
    list.push_back(std::move(image));
  } else {
    same->names.insert(same->names.end(), image.names.begin(), image.names.end());
  }
}

}  // namespace mayfly::images
