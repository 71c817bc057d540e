#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "container/container.hpp"
#include "container/events.hpp"
#include "container/images.hpp"
#include "service/quota.hpp"
#include "service/service.hpp"

namespace mayfly::container {

using ContainerPtr = std::shared_ptr<Container>;

/// What one user may keep in an engine while it does not run.
struct EngineLimits {
  std::size_t never_started = 256;
  /// Past this number, or past these bytes of logs and files, the containers that ended first go.
  std::size_t ended = 512;
  Bytes memory{256 * mib};
  Millis keep_for = 10min;
  /// The attachments, waits and followed logs that can be open at once.
  std::size_t streams = 256;
};

/// The containers of one policy, emulated over its sandboxes. It knows nothing of HTTP. Each user
/// has its own containers and names, and sees no others.
///
/// Thread-safe. The service must outlive it, and it must outlive every ContainerPtr.
class Engine {
 public:
  Engine(service::Service& service, std::string policy, const EngineLimits& limits = {});
  ~Engine();
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;

  [[nodiscard]] service::Service& service() const { return service_; }
  /// What a container that is created now works with.
  [[nodiscard]] Context context();
  [[nodiscard]] Images images() { return {context(), known_folders_}; }
  [[nodiscard]] Events& events() { return events_; }

  /// `config` must have been checked against the context's policy. An empty name gets a random one.
  /// Fails with "conflict" if the name is in use, and with "too_many_containers".
  [[nodiscard]] Expected<ContainerPtr> create(const Context& context, service::Caller& caller,
                                              const Peer& peer, std::string name, Config config);
  /// Finds a container by its id, its name or the start of its id. Fails with "no_such_container".
  [[nodiscard]] Expected<ContainerPtr> find(uid_t owner, const std::string& reference) const;
  /// The newest comes first.
  [[nodiscard]] std::vector<ContainerPtr> list(uid_t owner) const;

  /// Like Container::write, within the user's room for containers that do not run.
  [[nodiscard]] Expected<void> write_files(Container& container, const std::string& folder,
                                           std::vector<FileEntry> entries, service::Caller& caller);
  /// Takes one of the owner's places for a long reply. Fails with "too_many_streams".
  [[nodiscard]] Expected<service::Claim> claim_stream(uid_t owner);

  /// Waits until no run and no exec is under way, or for a stop request. Returns whether any was.
  bool drain(const std::stop_token& stop);
  /// Removes every container, and ends every stream.
  void close();

 private:
  [[nodiscard]] Expected<void> add(const ContainerPtr& container);
  [[nodiscard]] std::vector<ContainerPtr> all() const;
  /// Makes room to keep that many more bytes for the owner. It never removes `spared`. Fails with
  /// "request_too_large".
  [[nodiscard]] Expected<void> make_room(uid_t owner, std::int64_t bytes, const Container* spared);
  void remove_old_containers();

  service::Service& service_;
  const std::string policy_name_;
  const EngineLimits limits_;
  Events events_;
  KnownFolders known_folders_;
  service::Quota streams_;
  mutable std::mutex mutex_;
  /// Each user's containers, the oldest first. Removed ones stay until the reaper destroys them.
  std::map<uid_t, std::vector<ContainerPtr>> containers_;
  bool is_closed_ = false;
  std::jthread reaper_;
};

}  // namespace mayfly::container
