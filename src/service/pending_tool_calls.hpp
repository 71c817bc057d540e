#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <tuple>

#include "mayfly/tool.hpp"
#include "service/key.hpp"

namespace mayfly::service {

/// The tool calls that wait for an answer from their runs' callers. Thread-safe.
class PendingToolCalls {
 public:
  /// Calls `announce` once the call can be answered. Then it waits for the answer, or fails with
  /// "cancelled" at the call's stop request.
  [[nodiscard]] Expected<std::string> wait_for_answer(const Key& owner, const ToolCall& call,
                                                      const std::function<void()>& announce);

  /// Fails with "not_found" unless that call is waiting, and its run is this key's.
  [[nodiscard]] Expected<void> answer(const Key& key, const std::string& run, std::int64_t call,
                                      Expected<std::string> result);

 private:
  using Name = std::tuple<std::string, std::string, std::int64_t>;  // a key's id, a run, a call
  struct Waiter {
    std::condition_variable_any answered;
    std::optional<Expected<std::string>> answer;
  };

  std::mutex mutex_;
  std::map<Name, Waiter*> waiters_;
};

}  // namespace mayfly::service
