#include "supervisor/freeze.hpp"

#include <dirent.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <map>

#include "base/kernel_files.hpp"
#include "supervisor/file_sender.hpp"
#include "supervisor/files.hpp"

namespace mayfly::supervisor {
namespace {

// Gives each other process's state, as the letter that `ps` shows.
std::map<pid_t, char> process_states() {
  std::map<pid_t, char> states;
  DIR* stream = opendir("/proc");
  if (stream == nullptr) return states;
  while (const dirent* entry = readdir(stream)) {
    const auto pid = static_cast<pid_t>(std::strtol(entry->d_name, nullptr, 10));
    if (pid <= 1 || pid == getpid()) continue;
    // The state follows the program's name, which is in brackets and can hold any character.
    const std::string line = read_small_file("/proc/" + std::to_string(pid) + "/stat");
    const std::size_t name_end = line.rfind(") ");
    if (name_end != std::string::npos) states[pid] = line[name_end + 2];
  }
  closedir(stream);
  return states;
}

// A process that has been told to stop first finishes its system call, which may be a write.
void wait_for_running_processes() {
  constexpr int max_looks = 100;
  constexpr useconds_t pause_micros = 2000;
  const auto is_running = [](const auto& process) { return process.second == 'R'; };
  for (int looks = 0; looks < max_looks; ++looks) {
    if (std::ranges::none_of(process_states(), is_running)) return;
    usleep(pause_micros);
  }
}

bool is_locked_to_owner(mode_t mode) {
  const mode_t needed = S_ISDIR(mode) ? S_IRUSR | S_IXUSR : S_IRUSR;
  return (mode & needed) != needed;
}

}  // namespace

bool Freeze::handles(const wire::Access& access) {
  return access.kind == wire::Access::freeze || access.kind == wire::Access::get_part ||
         access.kind == wire::Access::thaw;
}

bool Freeze::refuses(const wire::Frame& frame) const {
  if (!is_frozen_) return false;
  if (frame.type == wire::Type::file || frame.type == wire::Type::spawn) return true;
  if (frame.type != wire::Type::access) return false;
  const auto access = wire::decode<wire::Access>(frame.payload);
  if (!access) return false;
  return access->kind == wire::Access::put || access->kind == wire::Access::remove ||
         access->kind == wire::Access::make_folder || access->kind == wire::Access::move;
}

void Freeze::serve(const wire::Access& access, const Replies& replies) {
  if (access.kind == wire::Access::get_part) {
    send_part(access, replies);
    return;
  }
  if (access.kind == wire::Access::freeze) {
    stop_processes();
  } else {
    thaw();
  }
  replies.send(wire::Type::done, wire::encode(wire::Count{}));
}

void Freeze::stop_processes() {
  if (is_frozen_) return;
  is_frozen_ = true;
  for (const auto& [pid, state] : process_states()) {
    if (state == 'T') stopped_by_guest_.insert(pid);
  }
  kill(-1, SIGSTOP);
  wait_for_running_processes();
}

void Freeze::thaw() {
  if (!is_frozen_) return;
  // What is in a folder goes first, while the folder is still open.
  std::ranges::reverse(locked_);
  for (const Entry& entry : locked_) chmod(entry.path.c_str(), entry.mode & ALLPERMS);
  if (stopped_by_guest_.empty()) {
    kill(-1, SIGCONT);
  } else {
    for (const auto& [pid, state] : process_states()) {
      if (!stopped_by_guest_.contains(pid)) kill(pid, SIGCONT);
    }
  }
  *this = Freeze();
}

void Freeze::list_folder(const std::string& folder) {
  unsent_.emplace();
  const Visitor add = [this](const std::string& path, struct stat& status) {
    unsent_->push_back({path, status.st_mode});
    if (is_locked_to_owner(status.st_mode)) locked_.push_back(unsent_->back());
  };
  unreached_ = walk(folder, wire::max_path, add, Caches::visit);
}

void Freeze::send_part(const wire::Access& access, const Replies& replies) {
  if (!unsent_) list_folder(access.path);
  FileSender sender(replies, access.limit);
  std::size_t count = 0;
  while (count < wire::max_files && !unsent_->empty()) {
    const Entry entry = std::move(unsent_->front());
    unsent_->pop_front();
    struct stat status {};
    if (lstat(entry.path.c_str(), &status) != 0) {
      ++unreached_;
      continue;
    }
    status.st_mode = entry.mode;
    sender.send(entry.path, entry.path.substr(access.path.size() + 1), status);
    ++count;
  }
  if (count < wire::max_files) unsent_.reset();
  sender.finish(unreached_);
}

}  // namespace mayfly::supervisor
