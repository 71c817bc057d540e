#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string_view>

#include "container/output_log.hpp"
#include "service/claim.hpp"

namespace mayfly::container {

class GuestProcess;

/// The clients' ends of one process's standard streams. A client can have them before the process
/// starts, and after it has ended. Thread-safe.
class Streams {
 public:
  [[nodiscard]] OutputLog& output() { return output_; }

  /// Waits until the process has started and takes the bytes. Returns false if it never will.
  [[nodiscard]] bool write_input(std::string_view bytes, const std::stop_token& stop);
  /// If the process has not started yet, its stdin is closed when it does.
  void end_input();

  /// Counts a client to which output is being sent, for as long as the claim is held.
  [[nodiscard]] service::Claim begin_sending();
  /// Waits until the output of a process that has ended has been sent to each of those clients.
  void wait_until_sent(Deadline deadline, const std::stop_token& stop);

  void connect(const std::shared_ptr<GuestProcess>& process);
  /// Says that the process has ended, or will never start.
  void close();

 private:
  OutputLog output_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::shared_ptr<GuestProcess> process_;
  bool input_has_ended_ = false;
  int senders_ = 0;
};

}  // namespace mayfly::container
