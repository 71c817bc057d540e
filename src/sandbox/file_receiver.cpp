#include "sandbox/file_receiver.hpp"

#include "base/text.hpp"
#include "request/limits.hpp"
#include "wire/messages.hpp"
#include "wire/metadata.hpp"

namespace mayfly {
namespace {

using wire::Type;

constexpr std::size_t max_reason_size = 16;

}  // namespace

bool FileReceiver::receive(const wire::Frame& frame) {
  if (is_done_) return false;
  // A background process can cut a file short while it is being sent. The file is then omitted.
  if (frame.type == Type::omitted) incoming_.reset();
  if (incoming_) return frame.type == Type::file_data && append(frame.payload);
  switch (frame.type) {
    case Type::file:
      return start_file(frame.payload);
    case Type::omitted:
      return add_omitted(frame.payload);
    case Type::removed:
      return add_removed(frame.payload);
    case Type::done:
      return finish(frame.payload);
    default:
      return false;
  }
}

bool FileReceiver::start_file(std::string_view payload) {
  const auto header = wire::decode<wire::FileHeader>(payload);
  if (!header || !is_workspace_path(header->path)) return false;
  if (header->size > bytes_left_ || header->link_target.size() > wire::max_path) return false;
  if (paths_.size() >= wire::max_files || paths_.contains(header->path)) return false;
  if (!wire::is_valid_metadata(header->metadata)) return false;
  paths_.insert(header->path);
  bytes_left_ -= header->size;
  incoming_size_ = static_cast<std::size_t>(header->size);
  incoming_ = CollectedFile{.path = header->path,
                            .mode = static_cast<std::uint16_t>(header->mode),
                            .link_target = header->link_target,
                            .modified_seconds = clamp_file_time(header->modified_seconds),
                            .metadata = header->metadata};
  incoming_->content.reserve(incoming_size_);
  // An empty file is whole already.
  return append({});
}

bool FileReceiver::append(std::string_view bytes) {
  if (incoming_->content.size() + bytes.size() > incoming_size_) return false;
  incoming_->content += bytes;
  if (incoming_->content.size() < incoming_size_) return true;
  if (is_utf8(incoming_->path)) {
    collected_.files.push_back(std::move(*incoming_));
  } else {
    collected_.omitted.push_back(
        {incoming_->path, std::ssize(incoming_->content), "name_not_utf8"});
  }
  incoming_.reset();
  return true;
}

bool FileReceiver::add_omitted(std::string_view payload) {
  const auto omitted = wire::decode<wire::Omitted>(payload);
  if (!omitted || !is_workspace_path(omitted->path)) return false;
  if (omitted->reason.size() > max_reason_size || !is_word(omitted->reason, "_")) return false;
  // The supervisor names at most max_files, and as many more can have names that are not UTF-8.
  if (collected_.omitted.size() >= 2 * wire::max_files) return false;
  collected_.omitted.push_back({omitted->path, omitted->size, omitted->reason});
  return true;
}

bool FileReceiver::add_removed(std::string_view path) {
  if (!is_workspace_path(path) || collected_.removed.size() >= wire::max_files) return false;
  collected_.removed.emplace_back(path);
  return true;
}

bool FileReceiver::finish(std::string_view payload) {
  const auto unlisted = wire::decode<wire::Count>(payload);
  if (!unlisted) return false;
  collected_.unlisted = unlisted->count;
  is_done_ = true;
  return true;
}

}  // namespace mayfly
