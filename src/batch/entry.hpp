#pragma once

#include <functional>

#include "base/json.hpp"

namespace mayfly::batch {

/// What one line of a batch's input asks for.
// NOLINTNEXTLINE(bugprone-exception-escape): moving a Json does not throw
struct Entry {
  Json id;       ///< A string or a number.
  Json task_id;  ///< It is null if the line names no task.
  Json request;
  /// If true, a later line may have the same id, and that line's id then gets a number.
  bool may_repeat = false;
};

/// Turns a line's JSON object into an entry, or says what is wrong with the line. A batch calls it
/// on one thread at a time.
using EntryReader = std::function<Expected<Entry>(Json line)>;

/// Reads a line that is a grade request with an "id", and perhaps a "task_id".
[[nodiscard]] Expected<Entry> read_request_entry(Json line);

/// Tells whether a value is a string or a number.
[[nodiscard]] bool is_id(const Json& value);

}  // namespace mayfly::batch
