#include "batch/batch.hpp"

#include <fmt/core.h>

#include <future>
#include <mutex>
#include <vector>

#include "base/fail.hpp"
#include "base/scope_exit.hpp"
#include "base/text.hpp"
#include "batch/fault_probe.hpp"
#include "batch/line_reader.hpp"
#include "batch/results_file.hpp"

namespace mayfly::batch {
namespace {

constexpr Millis progress_interval = 200ms;

// A file in another format would otherwise get an error for each of its lines.
Expected<void> check_is_json_lines(const std::string& path, std::string_view first_line) {
  if (has_utf16_mark(first_line)) {
    return fail("unreadable_file", quote(path) + " is in UTF-16, and JSON Lines must be UTF-8",
                "Convert it, for example with `iconv -f UTF-16 -t UTF-8`.");
  }
  if (trim(without_utf8_mark(first_line)) == "[") {
    return fail("unreadable_file", quote(path) + " is one JSON array, and not JSON Lines",
                "Convert it, for example with `jq -c '.[]'`.");
  }
  return {};
}

// Reading the whole input first also finds a damaged file before anything is graded.
Expected<std::size_t> count_lines(const std::string& path, const std::stop_token& stop) {
  auto source = open_input(path);
  if (!source) return failure(source);
  LineReader reader(std::move(*source));
  std::size_t count = 0;
  while (!stop.stop_requested()) {
    const auto line = reader.next();
    if (!line) return failure(line);
    if (!line->has_value()) return count;
    if (count == 0) {
      const auto format = check_is_json_lines(path, (*line)->text);
      if (!format) return failure(format);
    }
    ++count;
  }
  return cancelled();
}

// A line that needs a grade.
// NOLINTNEXTLINE(bugprone-exception-escape): moving a Json does not throw
struct PendingLine {
  std::size_t number = 0;
  Entry entry;
  std::uint32_t request_hash = 0;
};

// One run of a batch. Each worker takes the next line that needs a grade, grades it and records it.
class BatchRun {
 public:
  BatchRun(const BatchOptions& options, Retrier& retrier, LineReader& input, Ledger& ledger,
           ResultsFile& results)
      : options_(options),
        retrier_(retrier),
        probe_(retrier, options.defaults),
        input_(input),
        ledger_(ledger),
        results_(results) {}

  Summary run(std::size_t lines, const std::stop_token& stop) {
    summary_.progress.lines = lines;
    {
      const std::stop_callback on_stop(stop, [this] { stop_with(cancelled().value()); });
      run_workers(std::min(options_.jobs, lines));
    }
    const auto synced = results_.sync();
    if (!synced) stop_with(synced.error());
    summary_.progress = progress();
    if (!summary_.stopped_by) summary_.unused_results = ledger_.unused_results();
    return std::move(summary_);
  }

 private:
  void run_workers(std::size_t count) {
    std::vector<std::future<void>> workers;
    // If anything throws, the workers must end before their futures can be destroyed.
    const ScopeExit stop_workers([this] { stop_.request_stop(); });
    while (workers.size() < count) {
      workers.push_back(std::async(std::launch::async, [this] { work(); }));
    }
    for (std::future<void>& worker : workers) {
      while (worker.wait_for(progress_interval) != std::future_status::ready) {
        options_.on_progress(progress());
      }
      worker.get();
    }
  }

  void work() {
    while (std::optional<PendingLine> line = next_pending_line()) grade(*line);
  }

  std::optional<PendingLine> next_pending_line() {
    const std::lock_guard lock(input_mutex_);
    while (!stop_.stop_requested()) {
      const auto line = input_.next();
      if (!line) stop_with(line.error());
      if (!line || !line->has_value()) break;
      auto pending = admit(**line);
      if (!pending) {
        record_failure((*line)->number, pending.error());
      } else if (pending->has_value()) {
        return std::move(*pending);
      }
    }
    return std::nullopt;
  }

  // Returns nothing for a line that has its result already.
  Expected<std::optional<PendingLine>> admit(const Line& line) {
    auto entry = parse_line(line).and_then(options_.read_entry);
    if (!entry) return failure(entry);
    const auto claimed = claim_id(*entry);
    if (!claimed) return failure(claimed);

    const std::uint32_t request_hash = hash_request(entry->request);
    const auto earlier = ledger_.find_result(entry->id);
    if (!earlier) return PendingLine{line.number, std::move(*entry), request_hash};
    if (earlier->request_hash != request_hash) {
      return fail("invalid_request",
                  fmt::format("the result with the id {} in {} is for a different request",
                              printable(dump_exact(entry->id), 200), quote(options_.out)),
                  "Remove that result to grade the line again, or give --out a new file.");
    }
    const std::lock_guard lock(summary_mutex_);
    summary_.tally.add(earlier->status, entry->task_id);
    ++summary_.progress.resumed;
    return std::nullopt;
  }

  // Makes sure that no earlier line has the entry's id.
  Expected<void> claim_id(Entry& entry) {
    const std::size_t uses = ledger_.count_use(entry.id);
    if (uses == 1) return {};
    if (!entry.may_repeat) {
      return fail("invalid_request",
                  "an earlier line has the same id, " + printable(dump_exact(entry.id), 200),
                  "Give each line an id of its own. Samples of one task share a task_id instead.");
    }
    entry.id = fmt::format("{}-{}", text_of(entry.id), uses);
    ledger_.count_use(entry.id);
    return {};
  }

  void grade(PendingLine& line) {
    start_clock();
    Json& request = line.entry.request;
    for (const auto& field : options_.defaults.items()) {
      if (member(request, field.key()).is_null()) request[field.key()] = field.value();
    }
    const std::stop_token stop = stop_.get_token();
    auto graded = retrier_.grade(request, stop);
    if (graded) {
      record_grade(line, std::move(*graded));
      return;
    }
    if (stop.stop_requested()) return;
    if (probe_.hits_every_line(graded.error(), request, stop)) stop_with(graded.error());
    if (!stop.stop_requested()) record_failure(line.number, graded.error());
  }

  void record_grade(const PendingLine& line, Json grade) {
    const std::string status = text_of(member(grade, "status"));
    const std::string text =
        result_line(line.entry, line.number, line.request_hash, std::move(grade));
    std::unique_lock lock(summary_mutex_);
    const auto appended = results_.append(text);
    if (!appended) {
      lock.unlock();
      stop_with(appended.error());
      return;
    }
    summary_.tally.add(status, line.entry.task_id);
    ++summary_.progress.graded;
  }

  void record_failure(std::size_t line_number, const Error& error) {
    const std::lock_guard lock(summary_mutex_);
    ++summary_.progress.failed;
    options_.on_failure(line_number, error);
  }

  void stop_with(const Error& error) {
    {
      const std::lock_guard lock(summary_mutex_);
      if (!summary_.stopped_by) summary_.stopped_by = error;
    }
    stop_.request_stop();
  }

  // The clock starts at the first grade, so that skipping finished lines does not lower the rate.
  void start_clock() {
    const std::lock_guard lock(summary_mutex_);
    if (!first_grade_) first_grade_ = Clock::now();
  }

  Progress progress() {
    const std::lock_guard lock(summary_mutex_);
    Progress now = summary_.progress;
    if (first_grade_) now.grading_time = std::chrono::ceil<Millis>(Clock::now() - *first_grade_);
    return now;
  }

  const BatchOptions& options_;
  Retrier& retrier_;
  FaultProbe probe_;
  std::stop_source stop_;

  std::mutex input_mutex_;  // It guards the next two, and is locked before summary_mutex_.
  LineReader& input_;
  Ledger& ledger_;

  std::mutex summary_mutex_;  // It guards the rest.
  ResultsFile& results_;
  Summary summary_;
  std::optional<Deadline> first_grade_;
};

}  // namespace

Expected<Summary> run_batch(const BatchOptions& options, Retrier& retrier,
                            const std::stop_token& stop) {
  const auto lines = count_lines(options.input, stop);
  if (!lines) return failure(lines);
  if (*lines == 0) {
    return fail("invalid_request", quote(options.input) + " has no lines to grade",
                "Check that it is the right file.");
  }
  auto source = open_input(options.input);
  if (!source) return failure(source);
  LineReader input(std::move(*source));

  Ledger ledger;
  auto results = ResultsFile::open(options.out, ledger);
  if (!results) return failure(results);
  return BatchRun(options, retrier, input, ledger, *results).run(*lines, stop);
}

}  // namespace mayfly::batch
