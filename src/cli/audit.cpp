#include <fmt/core.h>

#include "audit/verify.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "cli/command.hpp"

namespace mayfly::cli {
namespace {

struct AuditFlags {
  std::vector<std::string> files;
  std::optional<std::string> head;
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

}  // namespace

Command audit_command() {
  const auto flags = std::make_shared<AuditFlags>();
  return {.name = "audit verify",
          .help = "Check an audit log's chain; exit 1 if it is broken",
          .options = {values("FILE", flags->files, "The log, and its rotated files in any order"),
                      value("--head", flags->head,
                            "A hash noted earlier, which must still be in the log")},
          .run = [flags](const auto& /*rest*/) { return verify(*flags); }};
}

}  // namespace mayfly::cli
