#include "sandbox/pool.hpp"

#include <algorithm>

#include "base/fail.hpp"
#include "base/log.hpp"

namespace mayfly {
namespace {

// This is a part of each sandbox's expiry, which bounds a guest that outlives mayfly.
constexpr std::chrono::seconds max_idle = 5min;
// How long a session can keep a sandbox that has waited its longest.
constexpr std::chrono::seconds max_kept = 1h;
constexpr Millis check_every = 250ms;
// Work for the engine waits for this long a pause between runs, but no longer than `max_yield`.
constexpr Millis quiet_time = 5ms;
constexpr Millis max_yield = 100ms;
constexpr Millis first_backoff = 250ms;
constexpr Millis max_backoff = 4s;

}  // namespace

Pool::Loan::Loan(Pool& pool, std::unique_ptr<Sandbox> sandbox, bool warm)
    : pool_(pool), sandbox_(std::move(sandbox)), warm_(warm) {
  const std::lock_guard lock(pool_.mutex_);
  ++pool_.loans_;
}

Pool::Loan::~Loan() {
  const std::lock_guard lock(pool_.mutex_);
  --pool_.loans_;
  pool_.last_return_ = Clock::now();
  // Where guest code may still run, the removal does not wait.
  if (pool_.size_ > 0 && sandbox_ && sandbox_->finished && !sandbox_->kept)
    pool_.used_.push_back(std::move(sandbox_));
  pool_.changed_.notify_all();
}

Pool::Pool(Backend& backend, const PolicySpec& policy, std::size_t size)
    : backend_(backend), factory_(backend, policy), size_(size) {
  filled_ = size == 0 || !policy.languages.contains("python");
  if (!filled_) shelves_[{"python"}];
  if (size == 0) return;
  const std::size_t fillers = std::clamp<std::size_t>(std::thread::hardware_concurrency(), 1, size);
  threads_.emplace_back([this](const std::stop_token& stop) { tend(stop); });
  while (threads_.size() <= fillers)
    threads_.emplace_back([this](const std::stop_token& stop) { fill(stop); });
}

std::unique_ptr<Sandbox> Pool::take_ready(const Kind& kind, const std::stop_token& stop) {
  while (true) {
    Lock lock(mutex_);
    const auto shelf = shelves_.find(kind);
    if (shelf == shelves_.end() || shelf->second.idle.empty()) return nullptr;
    Idle first = std::move(shelf->second.idle.front());
    shelf->second.idle.pop_front();
    lock.unlock();
    if (Clock::now() < first.retire_at &&
        backend_.is_current(factory_.language(kind.language), first.sandbox->lease->spec(), stop) &&
        is_alive(*first.sandbox)) {
      return std::move(first.sandbox);
    }
  }
}

Expected<std::unique_ptr<Pool::Loan>> Pool::take(const std::string& language,
                                                 const std::stop_token& stop,
                                                 std::chrono::seconds kept) {
  const Kind kind{language, kept > 0s};
  const bool is_pooled = size_ > 0 && kept <= max_kept;
  if (auto ready = is_pooled ? take_ready(kind, stop) : nullptr)
    return std::make_unique<Loan>(*this, std::move(ready), true);
  auto started = factory_.start(language, kept, stop);
  if (!started) return failure(started);
  if (const std::lock_guard lock(mutex_); is_pooled) shelves_[kind].retry_at = {};
  return std::make_unique<Loan>(*this, std::move(*started), false);
}

void Pool::yield_to_runs(Lock& lock, const std::stop_token& stop) {
  const Deadline latest = Clock::now() + max_yield;
  while (!stop.stop_requested()) {
    const std::size_t loans = loans_;
    const Deadline until = loans > 0 ? latest : std::min(latest, last_return_ + quiet_time);
    if (Clock::now() >= until) return;
    changed_.wait_until(lock, stop, until, [&] { return loans_ != loans; });
  }
}

Pool::Shelves::iterator Pool::next_to_fill() {
  const auto lacks_one = [&](const Shelves::value_type& entry) {
    const Shelf& shelf = entry.second;
    return shelf.idle.size() + shelf.starting < size_ && Clock::now() >= shelf.retry_at;
  };
  const auto later = std::find_if(shelves_.upper_bound(last_filled_), shelves_.end(), lacks_one);
  return later != shelves_.end() ? later : std::ranges::find_if(shelves_, lacks_one);
}

void Pool::fill(const std::stop_token& stop) {
  Lock lock(mutex_);
  while (!stop.stop_requested()) {
    if (!changed_.wait_for(lock, stop, check_every,
                           [&] { return next_to_fill() != shelves_.end(); }))
      continue;
    auto& [kind, shelf] = *next_to_fill();
    last_filled_ = kind;
    ++shelf.starting;
    if (!shelf.idle.empty()) yield_to_runs(lock, stop);
    lock.unlock();
    auto started =
        factory_.start(kind.language, max_idle + (kind.for_session ? max_kept : 0s), stop);
    lock.lock();
    --shelf.starting;
    if (!stop.stop_requested()) shelve(kind, std::move(started));
  }
}

void Pool::shelve(const Kind& kind, Expected<std::unique_ptr<Sandbox>> started) {
  Shelf& shelf = shelves_[kind];
  if (started) {
    // Staggered, so that they do not all retire at once.
    const auto early = std::min<std::chrono::seconds>(10s * shelf.idle.size(), max_idle / 2);
    shelf.idle.push_back({std::move(*started), Clock::now() + max_idle - early});
    shelf.backoff = 0ms;
    filled_ = filled_ || (kind == Kind{"python"} && shelf.idle.size() + loans_ >= size_);
    if (std::exchange(last_error_, std::nullopt)) log::info("the pool fills again");
    return;
  }
  const Error& error = started.error();
  if (!last_error_ || last_error_->code != error.code)
    log::warn("cannot fill the pool: " + error.message + ". " + error.fix);
  last_error_ = error;
  // What needs a person, such as a missing image, is not worth a pull every few seconds.
  shelf.backoff =
      std::clamp(2 * shelf.backoff, first_backoff, error.retryable ? max_backoff : 8 * max_backoff);
  shelf.retry_at = Clock::now() + shelf.backoff;
}

// Removes used sandboxes, and idle ones that died, grew old or have an outdated image.
void Pool::tend(const std::stop_token& stop) {
  Lock lock(mutex_);
  while (!stop.stop_requested()) {
    changed_.wait_for(lock, stop, check_every, [&] { return !used_.empty(); });
    yield_to_runs(lock, stop);
    used_.clear();
    for (auto& [kind, shelf] : shelves_) {
      if (shelf.idle.empty()) continue;
      const SandboxSpec oldest = shelf.idle.front().sandbox->lease->spec();
      lock.unlock();
      const bool outdated = !backend_.is_current(factory_.language(kind.language), oldest, stop);
      lock.lock();
      const auto removed = std::erase_if(shelf.idle, [&](const Idle& idle) {
        const SandboxSpec& spec = idle.sandbox->lease->spec();
        return (outdated && spec.image.id == oldest.image.id &&
                spec.runtime.name == oldest.runtime.name) ||
               Clock::now() >= idle.retire_at || !is_alive(*idle.sandbox);
      });
      if (removed > 0) changed_.notify_all();
    }
  }
}

std::size_t Pool::ready_count() const {
  const std::lock_guard lock(mutex_);
  std::size_t count = 0;
  for (const auto& entry : shelves_) count += entry.second.idle.size();
  return count;
}

Expected<void> Pool::has_filled() const {
  const std::lock_guard lock(mutex_);
  if (filled_) return {};
  if (last_error_) return Failure(*last_error_);
  return fail_for_now("not_ready", "the pool is still filling", "Ask again in a moment.");
}

}  // namespace mayfly
