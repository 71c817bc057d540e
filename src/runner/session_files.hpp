#pragma once

#include <functional>
#include <stop_token>
#include <string>
#include <vector>

#include "mayfly/session.hpp"
#include "runner/pipeline.hpp"
#include "runner/session_sandbox.hpp"
#include "runner/session_watchers.hpp"

namespace mayfly {

/// A session's file calls. Each is checked, waits for its turn and goes into the audit log: a
/// change before it is made, and a read once its bytes are known. Thread-safe.
class SessionFiles {
 public:
  SessionFiles(Pipeline& pipeline, const std::string& session_id, SessionSandbox& sandbox)
      : pipeline_(pipeline), session_id_(session_id), sandbox_(sandbox) {}

  [[nodiscard]] Expected<void> put(const File& file, const std::stop_token& stop,
                                   const wire::Texts& metadata = {});
  [[nodiscard]] Expected<std::string> get(const std::string& path, const std::stop_token& stop);
  [[nodiscard]] Expected<std::vector<FileInfo>> list(const std::string& path, int depth,
                                                     const std::stop_token& stop);
  /// See Sandbox::describe.
  [[nodiscard]] Expected<std::vector<FileDetails>> describe(const std::string& path, int depth,
                                                            const std::stop_token& stop);
  [[nodiscard]] Expected<void> remove(const std::string& path, const std::stop_token& stop);
  [[nodiscard]] Expected<void> move(const std::string& from, const std::string& to,
                                    const std::stop_token& stop);
  [[nodiscard]] Expected<void> make_folder(const std::string& path, const std::stop_token& stop);

  /// Starts a watcher, and returns its id in `watchers`.
  [[nodiscard]] Expected<std::string> watch(const WatchRequest& request,
                                            const std::stop_token& stop);
  [[nodiscard]] SessionWatchers& watchers() { return watchers_; }

 private:
  enum class Effect { reads, changes };
  template <class T>
  using Call = std::function<Expected<T>(Sandbox&, const std::stop_token&)>;

  template <class T>
  [[nodiscard]] Expected<T> in_turn(Effect effect, const std::stop_token& stop,
                                    const Call<T>& call);
  [[nodiscard]] Expected<void> change(const char* action, const std::string& path,
                                      const Json& details, const std::stop_token& stop,
                                      const Call<void>& call);
  [[nodiscard]] Expected<void> record(const char* action, const std::string& path,
                                      const Json& details);

  Pipeline& pipeline_;
  const std::string& session_id_;
  SessionSandbox& sandbox_;
  SessionWatchers watchers_{sandbox_};
};

}  // namespace mayfly
