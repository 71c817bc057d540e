#include "batch/results_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <charconv>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "base/write_all.hpp"
#include "batch/line_reader.hpp"
#include "batch/short_hash.hpp"

namespace mayfly::batch {
namespace {

// Every result line starts like this, so even a torn first line shows whose file it is.
constexpr std::string_view result_start = R"({"grade_id":)";

std::optional<Ledger::Result> read_result(const Json& line) {
  const std::string status = text_of(member(line, "status"));
  if (status.empty() || !is_id(member(line, "id"))) return std::nullopt;
  const std::string digits = text_of(member(line, "request_hash"));
  constexpr int hexadecimal = 16;
  std::uint32_t hash = 0;
  const auto parsed =
      std::from_chars(digits.data(), digits.data() + digits.size(), hash, hexadecimal);
  if (parsed.ec != std::errc()) return std::nullopt;
  return Ledger::Result{.status = status, .request_hash = hash};
}

// Tells whether a line that is not JSON is what a crash leaves of a result.
bool is_torn(const Line& line, bool follows_a_result) {
  if (line.has_newline || line.is_too_long) return false;
  if (follows_a_result) return true;
  return line.text.starts_with(result_start) || result_start.starts_with(line.text);
}

Failure not_a_result(const std::string& path, const Line& line, bool follows_a_result) {
  return fail("invalid_results",
              fmt::format("line {} of {} is not a result of `mayfly grade`, so nothing was written",
                          line.number, quote(path)),
              follows_a_result ? "Remove that line, or give --out a new file."
                               : "Give --out a new file, or the results of an earlier run.");
}

// Adds the file's results to the ledger, and leaves the file ready for another line.
Expected<void> load_results(const Fd& file, const std::string& path, Ledger& ledger) {
  LineReader reader(bytes_of(file.get(), path));
  bool has_result = false;
  bool lacks_last_newline = false;
  while (true) {
    const auto next = reader.next();
    if (!next) return failure(next);
    if (!next->has_value()) break;
    const Line& line = **next;

    const auto json = parse_line(line);
    if (!json && is_torn(line, has_result)) {
      if (ftruncate(file.get(), line.offset) != 0) return unwritable(path);
      return {};
    }
    const auto result = json ? read_result(*json) : std::nullopt;
    if (!result) return not_a_result(path, line, has_result);
    ledger.add_result(member(*json, "id"), *result);
    has_result = true;
    lacks_last_newline = !line.has_newline;
  }
  if (lacks_last_newline && !write_all(file.get(), "\n")) return unwritable(path);
  return {};
}

Expected<Fd> open_locked(const std::string& path) {
  Fd file(open(path.c_str(), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY, 0666));
  struct stat status {};
  if (!file || fstat(file.get(), &status) != 0) return unwritable(path);
  if (!S_ISREG(status.st_mode)) {
    return fail("invalid_results", fmt::format("{} is not a regular file", quote(path)),
                "Give --out a file, from which a later run can go on.");
  }
  if (flock(file.get(), LOCK_EX | LOCK_NB) == 0) return file;
  if (errno != EWOULDBLOCK) return unwritable(path);
  return fail("results_in_use", fmt::format("another process is writing to {}", quote(path)),
              "Wait for it to end, or give --out another file.");
}

}  // namespace

Expected<ResultsFile> ResultsFile::open(const std::string& path, Ledger& ledger) {
  auto file = open_locked(path);
  if (!file) return failure(file);
  const auto loaded = load_results(*file, path, ledger);
  if (!loaded) return failure(loaded);
  return ResultsFile(path, std::move(*file));
}

Expected<void> ResultsFile::append(const std::string& line) {
  // A failed write may leave half a line, and the next run can repair only the last one.
  if (last_append_ && !write_all(file_.get(), line)) last_append_ = unwritable(path_);
  return last_append_;
}

Expected<void> ResultsFile::sync() {
  if (fdatasync(file_.get()) != 0) return unwritable(path_);
  return {};
}

std::uint32_t hash_request(const Json& request) {
  return static_cast<std::uint32_t>(short_hash(dump_exact(request)));
}

std::string result_line(const Entry& entry, std::size_t line_number, std::uint32_t request_hash,
                        Json grade) {
  // The fields that say whose result this is come first. A Json would sort them among the others.
  std::string line = fmt::format("{}{},", result_start, dump(grade["id"]));
  line += fmt::format(R"("id":{},)", dump_exact(entry.id));
  if (!entry.task_id.is_null()) line += fmt::format(R"("task_id":{},)", dump_exact(entry.task_id));
  line += fmt::format(R"("line":{},"request_hash":"{:08x}",)", line_number, request_hash);

  grade.erase("id");
  const std::string fields_and_closing_brace = dump(grade).substr(1);
  return line + fields_and_closing_brace + "\n";
}

}  // namespace mayfly::batch
