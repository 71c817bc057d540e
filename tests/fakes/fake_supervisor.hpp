#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <thread>

#include "base/fd.hpp"
#include "fakes/fake_files.hpp"
#include "fakes/fake_host.hpp"
#include "fakes/fake_process.hpp"

namespace mayfly {

/// Plays a supervisor's side of docs/protocol.md on a socket, from a thread of its own.
///
/// A program's script is the last file that came with it or with the step before it, which is the
/// request's code. For a fork or a single run it is the main file. The program "script" takes its
/// arguments as its lines instead.
class FakeSupervisor {
 public:
  FakeSupervisor(FakeHost& host, std::string sandbox_id, const SandboxSpec& spec, Fd socket);
  ~FakeSupervisor();
  FakeSupervisor(const FakeSupervisor&) = delete;
  FakeSupervisor& operator=(const FakeSupervisor&) = delete;

 private:
  /// What has come for an id that has not started yet.
  struct Pending {
    std::optional<wire::Begin> settings;
    std::optional<wire::Spawn> spawn;
    std::string cell_code;
  };

  void serve();
  void send_hello();
  void send(wire::Type type, wire::Id id, const std::string& payload = {});
  void fault(wire::Id id, const wire::Fault& fault);
  void end_sandbox();
  void receive(const wire::Frame& frame);
  void receive_file(const wire::Frame& frame);
  void receive_spawn(wire::Id id, wire::Spawn spawn);
  void serve_request(wire::Id id, const wire::Access& access);
  void withdraw_temporary();
  [[nodiscard]] std::string main_file() const;
  void start_program(wire::Id id);
  void start(wire::Id id, FakeRun run, bool is_compiler);

  FakeHost& host_;
  const std::string sandbox_id_;
  const SandboxSpec& spec_;
  const Fd socket_;
  std::mutex writing_;
  FakeFiles files_;
  wire::FileHeader incoming_;
  std::string incoming_content_;
  std::string last_file_content_;
  std::string temporary_path_;
  std::set<wire::Id> faulted_;
  wire::Id kernel_id_ = 0;
  std::map<wire::Id, Pending> pending_;
  std::map<wire::Id, std::unique_ptr<FakeProcess>> processes_;
  std::jthread thread_{[this] { serve(); }};
};

}  // namespace mayfly
