#pragma once

#include <mutex>
#include <optional>

#include "batch/retrier.hpp"

namespace mayfly::batch {

/// Tells an error that every line of a batch would get from an error of one line. It does so by
/// grading a trivial solution, and so needs no list of the ways in which a host can fail. It is
/// safe to share between threads.
class FaultProbe {
 public:
  /// `defaults` are the request fields that the command line gives to every line.
  FaultProbe(Retrier& retrier, Json defaults) : retrier_(retrier), defaults_(std::move(defaults)) {}

  /// `error` is what `request` got.
  [[nodiscard]] bool hits_every_line(const Error& error, const Json& request,
                                     const std::stop_token& stop);

 private:
  [[nodiscard]] bool is_caused_by_defaults(const Error& error, const std::stop_token& stop);

  Retrier& retrier_;
  const Json defaults_;
  std::once_flag tried_defaults_;
  std::optional<Error> error_of_defaults_;
};

}  // namespace mayfly::batch
