#include "compat/e2b/file_json.hpp"

#include <sys/stat.h>

#include <array>

#include "base/text.hpp"
#include "base/timestamp.hpp"
#include "compat/translation.hpp"

namespace mayfly::compat::e2b {
namespace {

std::string base_name(const std::string& path) {
  return path == "/" ? path : path.substr(path.rfind('/') + 1);
}

// Gives the letters that Go writes before a mode's permissions.
std::string mode_letters(std::uint32_t mode) {
  std::string letters;
  if (S_ISDIR(mode)) letters += 'd';
  if (S_ISLNK(mode)) letters += 'L';
  if (S_ISBLK(mode) || S_ISCHR(mode)) letters += 'D';
  if (S_ISFIFO(mode)) letters += 'p';
  if (S_ISSOCK(mode)) letters += 'S';
  if ((mode & S_ISUID) != 0) letters += 'u';
  if ((mode & S_ISGID) != 0) letters += 'g';
  if (S_ISCHR(mode)) letters += 'c';
  if ((mode & S_ISVTX) != 0) letters += 't';
  return letters.empty() ? "-" : letters;
}

// Formats a mode as Go does, such as "drwxr-xr-x".
std::string format_mode(std::uint32_t mode) {
  std::string permissions = "rwxrwxrwx";
  std::uint32_t permission = S_IRUSR;
  for (char& letter : permissions) {
    if ((mode & permission) == 0) letter = '-';
    permission >>= 1U;
  }
  return mode_letters(mode) + permissions;
}

const char* file_type_name(std::uint32_t mode) {
  if (S_ISREG(mode)) return "FILE_TYPE_FILE";
  return S_ISDIR(mode) ? "FILE_TYPE_DIRECTORY" : "FILE_TYPE_UNSPECIFIED";
}

// A guest can set any bytes. As in E2B, a pair that is not text is left out.
void add_metadata_json(Json& entry, const wire::Texts& metadata) {
  for (std::size_t at = 0; at + 1 < metadata.size(); at += 2) {
    const std::string& key = metadata[at];
    const std::string& value = metadata[at + 1];
    if (is_utf8(key) && is_utf8(value)) entry["metadata"][key] = value;
  }
}

}  // namespace

Json entry_json(const FileDetails& file) {
  const FileInfo& info = file.info;
  // E2B gives a link the type and mode of its target, but its own size, time and permissions.
  const bool is_link = S_ISLNK(info.mode);
  const std::uint32_t mode = is_link ? file.target_mode : info.mode;
  Json entry{{"name", base_name(info.path)},
             {"path", info.path},
             {"type", file_type_name(mode)},
             {"size", std::to_string(info.size)},
             {"mode", mode & 0777U},
             {"permissions", format_mode(info.mode)},
             {"owner", "user"},
             {"group", "user"},
             {"modifiedTime", format_timestamp(info.modified)}};
  if (is_link) entry["symlinkTarget"] = file.link_target.empty() ? info.path : file.link_target;
  add_metadata_json(entry, file.metadata);
  return entry;
}

Json written_file_json(const std::string& path, const wire::Texts& metadata) {
  Json entry{{"name", base_name(path)}, {"path", path}, {"type", "file"}};
  add_metadata_json(entry, metadata);
  return entry;
}

Json file_event_json(const FileEvent& event) {
  // These are in the order of wire::FileEvent::Kind.
  static constexpr std::array types{"EVENT_TYPE_CREATE", "EVENT_TYPE_WRITE", "EVENT_TYPE_REMOVE",
                                    "EVENT_TYPE_RENAME", "EVENT_TYPE_CHMOD"};
  Json json{{"name", event.name}, {"type", types.at(event.kind)}};
  if (event.entry) json["entry"] = entry_json(*event.entry);
  return json;
}

}  // namespace mayfly::compat::e2b
