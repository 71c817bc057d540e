#include "compat/e2b/command_table.hpp"

#include <algorithm>
#include <utility>

namespace mayfly::compat::e2b {
namespace {

const ProcessInfo* process_of(const CommandTable::Command& command, const std::string& session_id,
                              const std::vector<ProcessInfo>& processes) {
  if (command.session_id != session_id) return nullptr;
  const auto found = std::ranges::find(processes, command.id, &ProcessInfo::id);
  return found == processes.end() ? nullptr : &*found;
}

}  // namespace

void CommandTable::add(Command command, service::ProcessTicket& ticket) {
  // The list is taken under the lock, so that it is newer than each command in the table.
  const std::lock_guard lock(mutex_);
  const auto processes = ticket.list();
  if (!processes) return;
  std::vector<Command> kept;
  for (Command& earlier : commands_) {
    const ProcessInfo* process = process_of(earlier, command.session_id, *processes);
    if (process == nullptr) continue;
    if (process->status) earlier.config = nullptr;
    kept.push_back(std::move(earlier));
  }
  kept.push_back(std::move(command));
  commands_ = std::move(kept);
}

std::optional<int> CommandTable::find(const std::string& session_id, const Json& selector) const {
  const std::string tag = text_of(member(selector, "tag"));
  const std::lock_guard lock(mutex_);
  std::optional<int> latest;
  for (const Command& command : commands_) {
    const bool is_named = tag.empty() ? member(selector, "pid") == command.pid : tag == command.tag;
    if (is_named && command.session_id == session_id) latest = command.id;
  }
  return latest;
}

Json CommandTable::describe_running(const std::string& session_id,
                                    const std::vector<ProcessInfo>& processes) const {
  Json list = Json::array();
  const std::lock_guard lock(mutex_);
  for (const Command& command : commands_) {
    const ProcessInfo* process = process_of(command, session_id, processes);
    if (process == nullptr || process->status) continue;
    Json entry{{"pid", command.pid}, {"config", command.config}};
    if (!command.tag.empty()) entry["tag"] = command.tag;
    list.push_back(std::move(entry));
  }
  return list;
}

}  // namespace mayfly::compat::e2b
