#include <fmt/core.h>

#include <algorithm>

#include "audit/search.hpp"
#include "audit/verify.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "base/write_all.hpp"
#include "cli/command.hpp"

namespace mayfly::cli {
namespace {

struct AuditFlags {
  std::vector<std::string> files;
  std::optional<std::string> head;
  std::optional<std::string> caller;
  std::optional<std::string> end_user;
  std::optional<std::string> status;
  std::optional<std::string> since;
  std::optional<std::string> until;
  std::optional<std::string> id;
};

Expected<int> verify(const AuditFlags& flags) {
  if (flags.files.empty())
    return fail("usage", "no audit log is named", "Run: mayfly audit verify FILE...");
  if (flags.head && flags.head->size() != 64)
    return fail("usage", "--head is not a line's hash", "Give all of its 64 digits.");
  const auto found = audit::verify(flags.files, to_lower(flags.head.value_or("")));
  if (!found) return failure(found);
  if (!found->problem.empty()) {
    print(found->problem);
    return 1;
  }
  if (found->torn)
    print_message(
        "the last line is unfinished, as after a crash; the next write records and replaces it");
  if (found->last_seq == 0) {
    print("intact: no lines");
  } else {
    print(fmt::format("intact: lines {} to {}, head {}", found->first_seq, found->last_seq,
                      found->head));
  }
  return 0;
}

// A time is a moment, or says how long ago.
Expected<std::optional<Timestamp>> read_time(std::string_view flag,
                                             const std::optional<std::string>& text) {
  if (!text) return std::nullopt;
  if (const auto moment = parse_timestamp(*text)) return moment;
  if (const auto ago = parse_duration(*text)) return timestamp_now() - *ago;
  return fail("usage", fmt::format("{} is {}, which is not a time", flag, quote(*text)),
              "Write it as 2026-01-31, 2026-01-31T09:30Z, or 24h or 7d for so long ago.");
}

Expected<audit::Query> read_query(const AuditFlags& flags) {
  const std::vector<std::string> statuses = audit::status_names();
  if (flags.status && std::ranges::count(statuses, *flags.status) == 0) {
    return fail("usage", fmt::format("--status is {}, which no run can have", quote(*flags.status)),
                fmt::format("Give one of: {}.", join(statuses)));
  }
  const auto since = read_time("--since", flags.since);
  if (!since) return failure(since);
  const auto until = read_time("--until", flags.until);
  if (!until) return failure(until);
  return audit::Query{.caller = flags.caller,
                      .end_user = flags.end_user,
                      .status = flags.status,
                      .id = flags.id,
                      .since = *since,
                      .until = *until};
}

Expected<int> search(const AuditFlags& flags) {
  if (flags.files.empty())
    return fail("usage", "no audit log is named", "Run: mayfly audit search FILE...");
  const auto query = read_query(flags);
  if (!query) return failure(query);

  int write_error = 0;
  const auto print_run = [&](const Json& run) {
    if (!write_all(STDOUT_FILENO, dump(run) + "\n")) write_error = errno;
    return write_error == 0;
  };
  constexpr std::int64_t max_named_gaps = 20;
  std::int64_t gaps = 0;
  const auto print_gap = [&](const std::string& problem) {
    ++gaps;
    if (gaps <= max_named_gaps) print_message(problem);
  };
  const auto searched = audit::search(flags.files, *query, {print_run, print_gap});
  if (!searched) return failure(searched);
  if (gaps > max_named_gaps) print_message(fmt::format("and {} more", gaps - max_named_gaps));
  // A reader such as `head` may have seen enough.
  if (write_error != 0 && write_error != EPIPE) {
    return fail("unwritable_file", "cannot write the runs: " + errno_text(write_error),
                "Check where the output goes.");
  }
  return gaps == 0 ? 0 : 1;
}

}  // namespace

std::vector<Command> audit_commands() {
  const auto flags = std::make_shared<AuditFlags>();
  const Option files =
      values("FILE", flags->files, "The log, and its rotated files in any order; - is stdin");
  return {
      {.name = "audit verify",
       .help = "Check an audit log's chain; exit 1 if it is broken",
       .options = {files, value("--head", flags->head,
                                "A hash noted earlier, which must still be in the log")},
       .run = [flags](const auto& /*rest*/) { return verify(*flags); }},
      {.name = "audit search",
       .help = "Print a JSON line for each run in an audit log, with its start and its result",
       .options = {files, value("--caller", flags->caller, "Only the runs of this key's name"),
                   value("--end-user", flags->end_user, "Only the runs of this end_user"),
                   value("--status", flags->status, "Only the runs that ended with this status"),
                   value("--since", flags->since,
                         "Only those that started from this time on, such as 2026-01-31 or 24h"),
                   value("--until", flags->until, "Only those that started before this time"),
                   value("--id", flags->id,
                         "Only this run, or the runs of this session or container")},
       .run = [flags](const auto& /*rest*/) { return search(*flags); }}};
}

}  // namespace mayfly::cli
