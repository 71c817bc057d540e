#include "batch/entry.hpp"

#include "base/fail.hpp"

namespace mayfly::batch {

bool is_id(const Json& value) {
  // parse_exact_json keeps an integer of more than 64 bits as a binary value.
  return value.is_string() || value.is_number() || value.is_binary();
}

Expected<Entry> read_request_entry(Json line) {
  Entry entry{.id = member(line, "id"), .task_id = member(line, "task_id"), .request = {}};
  if (entry.id.is_null()) {
    const bool is_sample = line.contains("task_id") && !line.contains("cases");
    return fail("invalid_request", "the line has no id",
                is_sample ? "If this is a file of samples, name its problems with --problems."
                          : "Give each line an \"id\" of its own, as a string or a number.");
  }
  if (!is_id(entry.id)) {
    return fail("invalid_request", "id is not a string or a number", "Write it as one.");
  }
  if (!entry.task_id.is_null() && !is_id(entry.task_id)) {
    return fail("invalid_request", "task_id is not a string or a number", "Write it as one.");
  }
  line.erase("id");
  line.erase("task_id");
  entry.request = std::move(line);
  return entry;
}

}  // namespace mayfly::batch
