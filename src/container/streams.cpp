#include "container/streams.hpp"

#include <utility>

#include "container/guest_process.hpp"

namespace mayfly::container {

bool Streams::write_input(std::string_view bytes, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, stop, [this] { return process_ || input_has_ended_; });
  if (!process_ || input_has_ended_) return false;
  const std::shared_ptr<GuestProcess> process = process_;
  lock.unlock();
  return process->write(bytes, stop);
}

void Streams::end_input() {
  const std::lock_guard lock(mutex_);
  input_has_ended_ = true;
  if (process_) process_->close_stdin();
  changed_.notify_all();
}

service::Claim Streams::begin_sending() {
  const std::lock_guard lock(mutex_);
  ++senders_;
  return service::Claim([this] {
    const std::lock_guard give_back_lock(mutex_);
    --senders_;
    changed_.notify_all();
  });
}

void Streams::wait_until_sent(Deadline deadline, const std::stop_token& stop) {
  if (!output_.is_over(output_.end())) return;
  std::unique_lock lock(mutex_);
  changed_.wait_until(lock, stop, deadline, [this] { return senders_ == 0; });
}

void Streams::connect(const std::shared_ptr<GuestProcess>& process) {
  const std::lock_guard lock(mutex_);
  process_ = process;
  if (input_has_ended_) process_->close_stdin();
  changed_.notify_all();
}

void Streams::close() {
  output_.close();
  // This is declared before the lock, so that the process is destroyed after it is released.
  std::shared_ptr<GuestProcess> ended;
  const std::lock_guard lock(mutex_);
  ended = std::move(process_);
  input_has_ended_ = true;
  changed_.notify_all();
}

}  // namespace mayfly::container
