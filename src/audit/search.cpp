#include "audit/search.hpp"

#include <fmt/core.h>

#include <map>
#include <utility>

#include "audit/line.hpp"
#include "audit/log_reader.hpp"
#include "base/text.hpp"

namespace mayfly::audit {
namespace {

// These are the statuses of runs that have no result.
constexpr const char* failed_status = "failed";
constexpr const char* crashed_status = "crashed";
constexpr const char* unfinished_status = "unfinished";
// This is about what an open run takes beside its line.
constexpr std::int64_t open_run_overhead = 256;
// A grade's line has several values for each case.
constexpr std::size_t max_values_in_line = 10'000'000;

bool passes(const std::optional<std::string>& wanted, const Json& record, const char* field) {
  return !wanted || member(record, field) == *wanted;
}

// `record` is a run's start, or its end if the files lack its start.
bool passes_before_status(const Query& query, const Json& record) {
  const bool has_id = passes(query.id, record, "id") || passes(query.id, record, "session") ||
                      passes(query.id, record, "container");
  const Timestamp time = parse_timestamp(text_of(member(record, "time"))).value_or(Timestamp());
  return has_id && passes(query.caller, record, "caller") &&
         passes(query.end_user, record, "end_user") && time >= query.since.value_or(time) &&
         time < query.until.value_or(Timestamp::max());
}

void rename_field(Json& record, const char* name, const char* new_name) {
  if (!record.contains(name)) return;
  record[new_name] = std::move(record[name]);
  record.erase(name);
}

Json without_chain(Json record) {
  for (const char* field : {"version", "event", "seq", "prev", "hash"}) record.erase(field);
  return record;
}

// A start and a result both have fields of these two names.
Json fields_of_start(Json start) {
  rename_field(start, "files", "input_files");
  rename_field(start, "cases", "input_cases");
  return without_chain(std::move(start));
}

Json fields_of_end(Json end) {
  if (end["event"] == "error") end["status"] = failed_status;
  rename_field(end, "time", "end_time");
  return without_chain(std::move(end));
}

// Joins the lines of a log, which it gets in their order, into runs.
class Joiner {
 public:
  Joiner(const Query& query, const SearchOutput& output) : query_(query), output_(output) {}

  [[nodiscard]] bool is_stopped() const { return is_stopped_; }

  void add(const LineReader& file, LineReader::Line line) {
    auto record = parse_json(line.text, max_values_in_line);
    if (!record || member(*record, "version") != 1) {
      // The writer may be at work on the last line.
      const bool is_under_way = !line.is_complete && starts_like_a_line(line.text);
      if (!is_under_way) output_.on_gap(file.describe("this is no audit line of version 1"));
      return;
    }
    const std::string event = text_of(member(*record, "event"));
    if (event == "start") open_run(file, *record, std::move(line.text));
    if (event == "crash") end_crashed_runs(*record);
    if (event == "result" || event == "error") end_run(std::move(*record));
  }

  void finish() {
    while (!open_runs_.empty()) end_oldest_run();
  }

 private:
  struct OpenRun {
    std::string id;
    std::string start_line;  // It is empty if the run is not wanted.
  };
  using OpenRuns = std::map<std::uint64_t, OpenRun>;  // They are numbered in their order.

  static std::int64_t size_of(const OpenRun& run) {
    return open_run_overhead + std::ssize(run.id) + std::ssize(run.start_line);
  }

  void open_run(const LineReader& file, const Json& start, std::string line) {
    OpenRun run{.id = text_of(member(start, "id")),
                .start_line = passes_before_status(query_, start) ? std::move(line) : ""};
    while (!open_runs_.empty() && open_bytes_ + size_of(run) > query_.max_open_runs.count) {
      if (!has_run_out_of_room_) {
        output_.on_gap(file.describe(fmt::format(
            "the runs that are open here take more than {}, so the oldest count as unfinished",
            format_size(query_.max_open_runs))));
      }
      has_run_out_of_room_ = true;
      end_oldest_run();
    }
    open_bytes_ += size_of(run);
    numbers_[run.id] = ++last_number_;
    open_runs_.emplace(last_number_, std::move(run));
  }

  void end_run(Json end) {
    const auto number = numbers_.find(text_of(member(end, "id")));
    if (number != numbers_.end()) {
      close(open_runs_.find(number->second), fields_of_end(std::move(end)));
    } else if (passes_before_status(query_, end)) {
      // Its start is in a file that was not given.
      report(fields_of_end(std::move(end)));
    }
  }

  void end_crashed_runs(const Json& crash) {
    for (const Json& id : member(crash, "runs")) {
      const auto number = numbers_.find(text_of(id));
      if (number == numbers_.end()) continue;
      close(open_runs_.find(number->second), {{"status", crashed_status}});
    }
  }

  void end_oldest_run() { close(open_runs_.begin(), {{"status", unfinished_status}}); }

  void close(OpenRuns::iterator place, const Json& end) {
    const OpenRun run = std::move(place->second);
    open_runs_.erase(place);
    numbers_.erase(run.id);
    open_bytes_ -= size_of(run);
    if (run.start_line.empty() || !passes(query_.status, end, "status")) return;
    Json joined = fields_of_start(Json::parse(run.start_line));
    joined.update(end);
    report(joined);
  }

  void report(const Json& run) {
    if (is_stopped_ || !passes(query_.status, run, "status")) return;
    is_stopped_ = !output_.on_run(run);
  }

  const Query& query_;
  const SearchOutput& output_;
  OpenRuns open_runs_;
  std::map<std::string, std::uint64_t> numbers_;  // The number of each open run, by its id.
  std::uint64_t last_number_ = 0;
  std::int64_t open_bytes_ = 0;
  bool has_run_out_of_room_ = false;
  bool is_stopped_ = false;
};

}  // namespace

std::vector<std::string> status_names() {
  return {"ok",           "error",         "timeout",      "memory_limit",
          "output_limit", "compile_error", "rejected",     "accepted",
          "wrong_answer", failed_status,   crashed_status, unfinished_status};
}

Expected<void> search(const std::vector<std::string>& files, const Query& query,
                      const SearchOutput& output) {
  Joiner joiner(query, output);
  const auto add_line = [&](const LineReader& file, LineReader::Line line) {
    joiner.add(file, std::move(line));
    return !joiner.is_stopped();
  };
  auto read = read_in_order(files, add_line, output.on_gap);
  if (read) joiner.finish();
  return read;
}

}  // namespace mayfly::audit
