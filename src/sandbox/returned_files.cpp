#include "sandbox/returned_files.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "request/limits.hpp"
#include "wire/messages.hpp"

namespace mayfly {

bool ReturnedFiles::take(const wire::Frame& frame) {
  // In a session, a background process can cut a file short while it is being sent.
  if (frame.type == wire::Type::omitted) incoming_.reset();
  if (incoming_) return frame.type == wire::Type::file_data && append(frame.payload);
  if (frame.type == wire::Type::file) return open(frame.payload);
  if (frame.type == wire::Type::removed) {
    if (!is_workspace_path(frame.payload) || result_.files_removed.size() >= wire::max_files)
      return false;
    result_.files_removed.emplace_back(frame.payload);
    return true;
  }
  if (frame.type == wire::Type::omitted) {
    const auto omitted = wire::decode<wire::Omitted>(frame.payload);
    if (!omitted || !is_workspace_path(omitted->path) || omitted->reason.size() > 16 ||
        !is_word(omitted->reason, "_") || result_.files_omitted.size() >= 2 * wire::max_files) {
      return false;
    }
    result_.files_omitted.push_back({omitted->path, omitted->size, omitted->reason});
    return true;
  }
  const auto unlisted = wire::decode<wire::Count>(frame.payload);
  done_ = frame.type == wire::Type::done && unlisted;
  if (done_ && unlisted->count > 0) {
    result_.warnings.push_back(
        fmt::format("at least {} more entries of the workspace are not listed: there are too many, "
                    "or their paths are too long",
                    unlisted->count));
  }
  return done_;
}

bool ReturnedFiles::open(std::string_view payload) {
  const auto header = wire::decode<wire::FileHeader>(payload);
  if (!header || !is_workspace_path(header->path) || header->size > bytes_left_ ||
      paths_.size() >= wire::max_files || !paths_.insert(header->path).second) {
    return false;
  }
  bytes_left_ -= header->size;
  incoming_size_ = static_cast<std::size_t>(header->size);
  incoming_ = File{header->path, {}};
  incoming_->content.reserve(incoming_size_);
  return append({});
}

bool ReturnedFiles::append(std::string_view bytes) {
  if (incoming_->content.size() + bytes.size() > incoming_size_) return false;
  incoming_->content += bytes;
  if (incoming_->content.size() < incoming_size_) return true;
  if (is_utf8(incoming_->path)) {
    result_.files.push_back(std::move(*incoming_));
  } else {
    result_.files_omitted.push_back(
        {incoming_->path, std::ssize(incoming_->content), "name_not_utf8"});
  }
  incoming_.reset();
  return true;
}

}  // namespace mayfly
