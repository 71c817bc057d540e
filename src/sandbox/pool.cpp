#include "sandbox/pool.hpp"

#include <algorithm>

#include "base/fail.hpp"
#include "base/log.hpp"

namespace mayfly {
namespace {

// This is a part of each sandbox's expiry, which bounds a guest that outlives mayfly.
constexpr std::chrono::seconds max_idle = 5min;
// A session that may last longer than this does not take its sandbox from the pool.
constexpr std::chrono::seconds max_pooled_session = 1h;
// Each sandbox of a supply retires this much sooner than the last, so that they do not all at once.
constexpr std::chrono::seconds retirement_stagger = 10s;
constexpr std::size_t max_shapes = 8;
constexpr auto max_unused_shape = 15min;
constexpr Millis check_interval = 250ms;
// Work for the engine waits for a pause of this length between runs, but only for so long.
constexpr Millis pause_length = 5ms;
constexpr Millis max_wait_for_pause = 100ms;
constexpr Millis first_backoff = 250ms;
constexpr Millis max_backoff = 4s;
// An error that needs a person, such as a missing image, is not worth a pull every few seconds.
constexpr Millis max_backoff_for_lasting_error = 32s;

bool has_same_image_and_runtime(const SandboxSpec& one, const SandboxSpec& other) {
  return one.image.id == other.image.id && one.runtime.name == other.runtime.name;
}

}  // namespace

Pool::Loan::Loan(Pool& pool, std::shared_ptr<Sandbox> sandbox, bool warm)
    : pool_(pool), sandbox_(std::move(sandbox)), warm_(warm) {
  const std::lock_guard lock(pool_.mutex_);
  ++pool_.loans_;
}

Pool::Loan::~Loan() {
  const std::lock_guard lock(pool_.mutex_);
  --pool_.loans_;
  pool_.last_return_ = Clock::now();
  const bool had_nothing_to_remove = pool_.used_.empty();
  if (pool_.size_ > 0 && may_remove_late_) pool_.used_.push_back(std::move(sandbox_));
  // Under load the pool's threads wait for a pause, and most runs give them no reason to wake.
  if (warm_ || had_nothing_to_remove || pool_.loans_ == 0) pool_.changed_.notify_all();
}

Pool::Pool(SandboxSource& source, std::size_t size, const std::string& first_language,
           Bytes memory_for_shapes)
    : source_(source),
      size_(size),
      first_kind_{first_language},
      memory_for_shapes_(memory_for_shapes) {
  has_filled_ = size == 0 || first_language.empty();
  if (!has_filled_) supplies_.try_emplace(first_kind_);
  if (size == 0) return;
  threads_.emplace_back([this](const std::stop_token& stop) { clean_forever(stop); });
  const auto refillers = std::clamp<std::size_t>(std::thread::hardware_concurrency(), 1, size);
  for (std::size_t count = 0; count < refillers; ++count) {
    threads_.emplace_back([this](const std::stop_token& stop) { refill_forever(stop); });
  }
}

std::optional<Pool::Idle> Pool::pop_idle(const Kind& kind) {
  const std::lock_guard lock(mutex_);
  const auto supply = supplies_.find(kind);
  if (supply == supplies_.end() || supply->second.idle.empty()) return std::nullopt;
  Idle oldest = std::move(supply->second.idle.front());
  supply->second.idle.pop_front();
  return oldest;
}

std::shared_ptr<Sandbox> Pool::take_ready(const Kind& kind, const std::stop_token& stop) {
  while (std::optional<Idle> idle = pop_idle(kind)) {
    if (Clock::now() >= idle->retire_at) continue;
    if (!source_.is_current(kind.sandbox, idle->sandbox->spec(), stop)) continue;
    if (idle->sandbox->is_alive()) return std::move(idle->sandbox);
  }
  return nullptr;
}

Expected<std::unique_ptr<Pool::Loan>> Pool::take(const SandboxKind& sandbox_kind,
                                                 const std::stop_token& stop,
                                                 std::chrono::seconds session_lifetime) {
  const Kind kind{sandbox_kind, session_lifetime > 0s};
  const bool is_pooled = size_ > 0 && session_lifetime <= max_pooled_session;
  if (is_pooled) {
    if (auto ready = take_ready(kind, stop)) {
      note_use(kind);
      return std::make_unique<Loan>(*this, std::move(ready), /*warm=*/true);
    }
  }
  auto started = source_.acquire(sandbox_kind, session_lifetime, stop);
  if (!started) return failure(started);
  if (is_pooled) note_use(kind);
  return std::make_unique<Loan>(*this, std::move(*started), /*warm=*/false);
}

void Pool::note_use(const Kind& kind) {
  const std::lock_guard lock(mutex_);
  if (is_closed_) return;
  Supply& supply = supplies_[kind];
  // A sandbox of the kind has worked, which ends the supply's backoff.
  supply.retry_at = {};
  supply.last_used = Clock::now();
  supply.is_dropped = false;
  drop_surplus_shapes();
}

void Pool::drop_surplus_shapes() {
  struct KeptShape {
    Supply* supply;
    Bytes memory;
  };
  std::vector<KeptShape> shapes;
  for (auto& [kind, supply] : supplies_) {
    const auto* shape = std::get_if<ContainerShape>(&kind.sandbox);
    if (shape != nullptr && !supply.is_dropped) shapes.push_back({&supply, shape->memory});
  }
  const auto last_used = [](const KeptShape& shape) { return shape.supply->last_used; };
  std::ranges::sort(shapes, std::greater(), last_used);

  std::size_t count = 0;
  Bytes memory;
  for (const KeptShape& shape : shapes) {
    ++count;
    memory.count += shape.memory.count;
    const bool is_unused = Clock::now() >= shape.supply->last_used + max_unused_shape;
    if (count <= max_shapes && memory <= memory_for_shapes_ && !is_unused) continue;
    drop(*shape.supply);
  }
}

void Pool::drop(Supply& supply) {
  supply.is_dropped = true;
  for (Idle& idle : supply.idle) used_.push_back(std::move(idle.sandbox));
  supply.idle.clear();
}

void Pool::close() {
  const std::lock_guard lock(mutex_);
  is_closed_ = true;
  for (auto& [kind, supply] : supplies_) drop(supply);
  changed_.notify_all();
}

void Pool::count_as_filled() {
  const std::lock_guard lock(mutex_);
  has_filled_ = true;
}

void Pool::wait_for_pause(Lock& lock, const std::stop_token& stop) {
  const Deadline latest = Clock::now() + max_wait_for_pause;
  while (!stop.stop_requested()) {
    const std::size_t loans = loans_;
    const Deadline until = loans > 0 ? latest : std::min(latest, last_return_ + pause_length);
    if (Clock::now() >= until) return;
    changed_.wait_until(lock, stop, until, [&] { return loans_ != loans; });
  }
}

Pool::Supplies::iterator Pool::next_to_refill() {
  const auto lacks_one = [&](const Supplies::value_type& entry) {
    const Supply& supply = entry.second;
    if (supply.is_dropped || Clock::now() < supply.retry_at) return false;
    return supply.idle.size() + supply.starting < size_;
  };
  const auto later =
      std::find_if(supplies_.upper_bound(last_refilled_), supplies_.end(), lacks_one);
  return later != supplies_.end() ? later : std::ranges::find_if(supplies_, lacks_one);
}

std::optional<Pool::Kind> Pool::claim_refill(const std::stop_token& stop) {
  Lock lock(mutex_);
  const auto has_work = [this] { return next_to_refill() != supplies_.end(); };
  if (!changed_.wait_for(lock, stop, check_interval, has_work)) return std::nullopt;
  auto& [kind, supply] = *next_to_refill();
  last_refilled_ = kind;
  ++supply.starting;
  if (!supply.idle.empty()) wait_for_pause(lock, stop);
  return kind;
}

void Pool::refill_forever(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    const std::optional<Kind> kind = claim_refill(stop);
    if (!kind) continue;
    const std::chrono::seconds lifetime = max_idle + (kind->for_session ? max_pooled_session : 0s);
    auto started = source_.acquire(kind->sandbox, lifetime, stop);
    if (stop.stop_requested()) return;
    if (started) {
      add_started(*kind, std::move(*started));
    } else {
      note_failure(*kind, started.error());
    }
  }
}

void Pool::add_started(const Kind& kind, std::shared_ptr<Sandbox> sandbox) {
  Lock lock(mutex_);
  Supply& supply = supplies_[kind];
  --supply.starting;
  if (supply.is_dropped) {
    used_.push_back(std::move(sandbox));
    return;
  }
  supply.backoff = 0ms;
  const auto sooner =
      std::min<std::chrono::seconds>(retirement_stagger * supply.idle.size(), max_idle / 2);
  supply.idle.push_back({std::move(sandbox), Clock::now() + max_idle - sooner});
  if (kind == first_kind_ && supply.idle.size() + loans_ >= size_) has_filled_ = true;
  const bool has_recovered = last_error_.has_value();
  last_error_.reset();
  lock.unlock();
  if (has_recovered) log::info("the pool fills again");
}

void Pool::note_failure(const Kind& kind, const Error& error) {
  Lock lock(mutex_);
  Supply& supply = supplies_[kind];
  --supply.starting;
  const Millis longest = error.retryable ? max_backoff : max_backoff_for_lasting_error;
  supply.backoff = std::clamp(2 * supply.backoff, first_backoff, longest);
  supply.retry_at = Clock::now() + supply.backoff;
  const bool is_new = !last_error_ || last_error_->code != error.code;
  last_error_ = error;
  lock.unlock();
  if (is_new) log::warn("cannot fill the pool: " + error_text(error));
}

void Pool::remove_used(const std::stop_token& stop) {
  // This is declared before the lock, so that the sandboxes are destroyed after it is released.
  std::vector<std::shared_ptr<Sandbox>> used;
  Lock lock(mutex_);
  changed_.wait_for(lock, stop, check_interval, [this] { return !used_.empty(); });
  wait_for_pause(lock, stop);
  used.swap(used_);
}

// Removes the idle sandboxes that have died, have grown old or have an outdated image.
void Pool::remove_stale(const Kind& kind, const std::stop_token& stop) {
  Lock lock(mutex_);
  if (supplies_[kind].idle.empty()) return;
  const SandboxSpec oldest = supplies_[kind].idle.front().sandbox->spec();
  lock.unlock();
  // No sandbox is held during this call, which can be slow. It would delay that one's removal.
  const bool is_outdated = !source_.is_current(kind.sandbox, oldest, stop);

  lock.lock();
  const std::deque<Idle> candidates = supplies_[kind].idle;
  lock.unlock();
  for (const Idle& candidate : candidates) {
    const bool is_stale =
        (is_outdated && has_same_image_and_runtime(candidate.sandbox->spec(), oldest)) ||
        Clock::now() >= candidate.retire_at || !candidate.sandbox->is_alive();
    if (!is_stale) continue;
    const std::lock_guard erasing(mutex_);
    std::erase_if(supplies_[kind].idle,
                  [&](const Idle& idle) { return idle.sandbox == candidate.sandbox; });
    changed_.notify_all();
  }
}

void Pool::clean_forever(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    remove_used(stop);
    std::vector<Kind> kinds;
    {
      const std::lock_guard lock(mutex_);
      drop_surplus_shapes();
      std::erase_if(supplies_, [](const Supplies::value_type& entry) {
        return entry.second.is_dropped && entry.second.starting == 0;
      });
      for (const auto& [kind, supply] : supplies_) kinds.push_back(kind);
    }
    for (const Kind& kind : kinds) remove_stale(kind, stop);
  }
}

std::size_t Pool::ready_count() const {
  const std::lock_guard lock(mutex_);
  std::size_t count = 0;
  for (const auto& [kind, supply] : supplies_) count += supply.idle.size();
  return count;
}

bool Pool::is_failing() const {
  const std::lock_guard lock(mutex_);
  return last_error_.has_value();
}

Expected<void> Pool::has_filled() const {
  const std::lock_guard lock(mutex_);
  if (has_filled_) return {};
  if (last_error_) return Failure(*last_error_);
  return fail_retryable("not_ready", "the pool is still filling", "Ask again in a moment.");
}

}  // namespace mayfly
