#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <stop_token>
#include <string>
#include <vector>

#include "mayfly/error.hpp"
#include "plan/image_info.hpp"
#include "plan/sandbox_spec.hpp"
#include "wire/messages.hpp"

namespace mayfly {

/// A program or a cell that a fake sandbox was asked to run. A session's kernel is not recorded.
struct FakeRun {
  std::string sandbox_id;
  std::string code;
  std::vector<std::string> argv{};  ///< It is empty for a cell, and includes the arguments.
  std::vector<std::string> env{};
  std::string directory{};
  std::optional<wire::Cell> cell{};
  wire::Begin settings{};
  std::map<std::string, std::string> files{};  ///< The workspace when it started.
};

struct FakeLaunch {
  std::string sandbox_id;
  SandboxSpec spec;
  std::chrono::seconds lifetime;
};

/// What a test scripts for a FakeBackend, and what that backend has seen.
struct FakeState {
  /// While this is set, every call to the engine fails with it.
  std::optional<Error> outage;
  bool has_found_engine = true;
  /// The next launches fail with these, in order.
  std::deque<Error> launch_errors;
  std::string image_id = "sha256:fake";
  /// What `describe_image` and `list_images` know. Their names must be in Docker's short form.
  std::vector<ImageInfo> images;
  /// `find_spec` moves an image from here to `images` when a language names it, as a pull would.
  std::vector<ImageInfo> pullable_images;
  /// `find_spec` fails with "image_missing" for a language whose first image is one of these.
  std::set<std::string> missing_images;
  /// Programs, such as "gcc", that no image has.
  std::set<std::string> missing_programs;
  /// It may change an honest hello before that is sent.
  std::function<void(wire::Hello&)> edit_hello;
  /// If this is set, every process runs this script instead of its own.
  std::optional<std::string> code_for_all;
  /// A sandbox dies when it is sent a file, before any code has started.
  bool dies_on_upload = false;
  bool has_ipc_objects = false;  ///< Every reset fails.
  /// The script command `wait NAME` blocks until its name is here. While "launch" or "removal" is
  /// in `closed_gates`, launches or the destructors of leases block.
  std::set<std::string> open_gates;
  std::set<std::string> closed_gates;
  std::chrono::nanoseconds cpu_time{};  ///< What each sandbox has used.
  std::chrono::milliseconds time_to_freeze{};

  std::vector<FakeLaunch> launches;
  std::vector<FakeRun> runs;
  std::set<std::string> live_sandboxes;
  std::set<std::string> killed_for_memory;
  std::set<std::string> clean_exits;  ///< The sandboxes that were expected to exit by themselves.
  int blocked_at_gates = 0;
  int freezes = 0;
};

/// Holds a FakeState for many threads.
class FakeHost {
 public:
  /// Gives a copy.
  [[nodiscard]] FakeState state() const;
  void change(const std::function<void(FakeState&)>& edit);
  /// Waits until the condition holds. Returns false after ten seconds.
  [[nodiscard]] bool eventually(const std::function<bool(const FakeState&)>& condition);

  void open_gate(const std::string& name);
  /// Kills a sandbox, as an engine or the kernel might.
  void kill(const std::string& sandbox_id);

  /// The fakes use these two. `wait` has no time limit, and returns false after a stop request.
  bool wait(const std::function<bool(const FakeState&)>& condition, const std::stop_token& stop);
  void on_kill(const std::string& sandbox_id, std::function<void()> action);

 private:
  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  FakeState state_;
  std::map<std::string, std::function<void()>> kill_actions_;
};

}  // namespace mayfly
