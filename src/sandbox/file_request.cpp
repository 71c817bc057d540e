#include "sandbox/file_request.hpp"

#include <algorithm>
#include <filesystem>

#include "base/scope_exit.hpp"
#include "request/limits.hpp"
#include "sandbox/errors.hpp"
#include "sandbox/file_receiver.hpp"
#include "sandbox/upload.hpp"
#include "wire/metadata.hpp"

namespace mayfly {
namespace {

using wire::Access;
using wire::Type;

// A request has this long, beside the time for the bytes that it returns.
constexpr auto request_timeout = 60s;

Bytes returned_bytes_limit(const Access& access) {
  const bool returns_files = access.kind == Access::get || access.kind == Access::get_tree ||
                             access.kind == Access::get_news || access.kind == Access::get_part;
  return {returns_files ? access.limit : 0};
}

// Whether a listing of `folder` could have an entry with that path.
bool belongs_to_listing(const std::string& path, const std::string& folder) {
  if (path == folder) return true;
  if (folder.empty()) return is_workspace_path(path);
  return path.starts_with(folder) && is_sandbox_path(path);
}

bool has_valid_details(const wire::Entry& entry) {
  return entry.link_target.size() <= wire::max_link_target &&
         wire::is_valid_metadata(entry.metadata);
}

FileDetails details_of(wire::Entry entry) {
  const std::chrono::seconds modified(clamp_file_time(entry.modified_seconds));
  return {.info = {std::move(entry.path), entry.size, static_cast<std::uint16_t>(entry.mode),
                   std::chrono::sys_seconds(modified)},
          .link_target = std::move(entry.link_target),
          .target_mode = static_cast<std::uint16_t>(entry.target_mode),
          .metadata = std::move(entry.metadata)};
}

FileEvent event_in_folder(wire::FileEvent sent, const std::string& folder) {
  FileEvent event{.kind = static_cast<wire::FileEvent::Kind>(sent.kind), .name = sent.entry.path};
  if (sent.entry.mode == 0) return event;
  sent.entry.path = folder;
  if (event.name != ".") sent.entry.path = std::filesystem::path(folder) / event.name;
  event.entry = details_of(std::move(sent.entry));
  return event;
}

// Gathers the frames that answer one request.
class ReplyReceiver {
 public:
  explicit ReplyReceiver(const Access& access)
      : access_(access), files_(returned_bytes_limit(access)) {}

  bool receive(const wire::Frame& frame) {
    if (is_complete()) return false;
    if (frame.type == Type::entry) return add_entry(frame.payload);
    if (frame.type == Type::file_event) return add_event(frame.payload);
    if (frame.type != Type::fault) return files_.receive(frame);
    fault_ = wire::decode<wire::Fault>(frame.payload);
    return fault_.has_value();
  }

  [[nodiscard]] bool is_complete() const { return files_.is_done() || fault_; }
  [[nodiscard]] const std::optional<wire::Fault>& fault() const { return fault_; }
  [[nodiscard]] FileReply take(wire::Id id) {
    return {files_.take(), std::move(listing_), std::move(events_), id};
  }

 private:
  bool add_entry(std::string_view payload) {
    auto entry = wire::decode<wire::Entry>(payload);
    if (!entry || listing_.size() >= wire::max_listed) return false;
    if (!belongs_to_listing(entry->path, access_.path)) return false;
    listing_size_ += payload.size();
    if (listing_size_ > wire::max_listing_size || !has_valid_details(*entry)) return false;
    listing_.push_back(details_of(std::move(*entry)));
    return true;
  }

  bool add_event(std::string_view payload) {
    events_size_ += std::ssize(payload);
    if (access_.kind != Access::get_events || events_size_ > access_.limit) return false;
    auto event = wire::decode<wire::FileEvent>(payload);
    if (!event || event->kind > wire::FileEvent::attributes_changed) return false;
    if (event->entry.path != "." && !is_workspace_path(event->entry.path)) return false;
    if (events_.size() >= wire::max_queued_events || !has_valid_details(event->entry)) return false;
    events_.push_back(event_in_folder(std::move(*event), access_.path));
    return true;
  }

  const Access& access_;
  FileReceiver files_;
  std::vector<FileDetails> listing_;
  std::size_t listing_size_ = 0;
  std::vector<FileEvent> events_;
  std::int64_t events_size_ = 0;
  std::optional<wire::Fault> fault_;
};

}  // namespace

Expected<FileReply> request_files(Channel& channel, const Access& access,
                                  std::span<const Upload> uploads, const std::stop_token& stop) {
  ReplyReceiver reply(access);
  const auto is_complete = [&] { return reply.is_complete(); };
  const WaitLimits limits{
      Clock::now() + request_timeout + time_to_collect(returned_bytes_limit(access)), stop};

  Channel::Lock lock = channel.lock();
  const wire::Id id = channel.open([&](const wire::Frame& frame) { return reply.receive(frame); });
  bool is_closed = false;
  const ScopeExit cancel([&] {
    if (!is_closed) channel.cancel(id);
  });
  WaitEnd end = send_files(channel, lock, id, uploads, is_complete, limits);
  if (end == WaitEnd::satisfied) {
    channel.send(Type::access, id, wire::encode(access));
    end = channel.wait(lock, is_complete, limits);
  }
  if (end == WaitEnd::stopped) return cancelled();
  if (end != WaitEnd::satisfied) {
    channel.abandon();
    return sandbox_lost();
  }
  if (reply.fault()) return explain_file_fault(*reply.fault(), access);
  channel.close(id);
  is_closed = true;
  return reply.take(id);
}

}  // namespace mayfly
