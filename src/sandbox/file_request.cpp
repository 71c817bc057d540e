#include "sandbox/file_request.hpp"

#include <algorithm>

#include "base/scope_exit.hpp"
#include "request/limits.hpp"
#include "sandbox/errors.hpp"
#include "sandbox/file_receiver.hpp"
#include "sandbox/upload.hpp"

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

// Gathers the frames that answer one request.
class ReplyReceiver {
 public:
  explicit ReplyReceiver(const Access& access)
      : access_(access), files_(returned_bytes_limit(access)) {}

  bool receive(const wire::Frame& frame) {
    if (is_complete()) return false;
    if (frame.type == Type::entry) return add_entry(frame.payload);
    if (frame.type != Type::fault) return files_.receive(frame);
    fault_ = wire::decode<wire::Fault>(frame.payload);
    return fault_.has_value();
  }

  [[nodiscard]] bool is_complete() const { return files_.is_done() || fault_; }
  [[nodiscard]] const std::optional<wire::Fault>& fault() const { return fault_; }
  [[nodiscard]] FileReply take() { return {files_.take(), std::move(listing_)}; }

 private:
  bool add_entry(std::string_view payload) {
    const auto entry = wire::decode<wire::Entry>(payload);
    if (!entry || listing_.size() >= wire::max_listed) return false;
    if (!belongs_to_listing(entry->path, access_.path)) return false;
    const std::chrono::seconds modified(clamp_file_time(entry->modified_seconds));
    listing_.push_back({entry->path, entry->size, static_cast<std::uint16_t>(entry->mode),
                        std::chrono::sys_seconds(modified)});
    return true;
  }

  const Access& access_;
  FileReceiver files_;
  std::vector<FileInfo> listing_;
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
  return reply.take();
}

}  // namespace mayfly
