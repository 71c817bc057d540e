#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <string>

namespace mayfly::service {

/// Bounds the bytes of request bodies and replies that the service holds.
///
/// Bodies may take at most half of the budget, so a run can always get room for its reply in the
/// end. Where keys share the budget, a key may hold three quarters of what the other keys leave,
/// so it cannot shut them out. A key's first body and its first reply need only fit.
///
/// Thread-safe. No call waits; the queue waits for room on its callers' behalf.
class Budget {
 public:
  enum class Sharing { one_caller, between_keys };

  /// The bytes that one request holds, charged to its key until the account is destroyed.
  class Account {
   public:
    Account(Budget& budget, std::string key) : budget_(budget), key_(std::move(key)) {}
    ~Account() { hold_reply(0); }
    Account(const Account&) = delete;
    Account& operator=(const Account&) = delete;

    /// Charges more bytes of the body. Returns false if there is no room for them.
    [[nodiscard]] bool try_add_body(std::int64_t bytes);

    [[nodiscard]] bool has_room_for_reply(std::int64_t bytes) const;
    /// Sets room aside for a reply that is not made yet. Returns false if there is none.
    [[nodiscard]] bool try_reserve_reply(std::int64_t bytes);

    /// Releases the body and the reservation, and charges a finished reply in their place.
    void hold_reply(std::int64_t bytes);

   private:
    friend class Budget;
    struct Usage {
      std::int64_t bodies = 0;
      std::int64_t reserved = 0;
      /// What replies hold beyond their reservations, as when escaping enlarges them. These bytes
      /// count against their own key alone, or one key could overrun the room of the others.
      std::int64_t excess = 0;

      [[nodiscard]] std::int64_t replies() const { return reserved + excess; }
      [[nodiscard]] std::int64_t total() const { return bodies + replies(); }
    };

    Budget& budget_;
    const std::string key_;
    Usage usage_;  // Guarded by the budget's mutex.
  };

  /// `on_release` is called whenever bytes become free, with no lock of the budget held.
  Budget(std::int64_t capacity, Sharing sharing, std::function<void()> on_release)
      : capacity_(capacity), sharing_(sharing), on_release_(std::move(on_release)) {}

  /// The capacity at which one key's share is that many bytes.
  [[nodiscard]] static std::int64_t capacity_for_share(std::int64_t share);

  /// It never lowers the capacity. One thread may call it at a time.
  void raise_capacity(std::int64_t capacity);
  [[nodiscard]] std::int64_t used() const;

 private:
  using Usage = Account::Usage;

  // These need the mutex.
  [[nodiscard]] Usage usage_of(const std::string& key) const;
  [[nodiscard]] std::int64_t share_of(std::int64_t available, bool is_first) const;
  [[nodiscard]] std::int64_t left_by_other_keys(const Usage& key) const;
  [[nodiscard]] bool body_fits(const Account& account, std::int64_t bytes) const;
  [[nodiscard]] bool reply_fits(const Account& account, std::int64_t bytes) const;
  void set_usage(Account& account, const Usage& usage);

  /// A reservation is cut to half of the budget, which bodies always leave free.
  [[nodiscard]] std::int64_t reservation_for(std::int64_t bytes) const;

  std::atomic<std::int64_t> capacity_;
  const Sharing sharing_;
  const std::function<void()> on_release_;
  mutable std::mutex mutex_;
  Usage total_;
  std::map<std::string, Usage> by_key_;
};

}  // namespace mayfly::service
