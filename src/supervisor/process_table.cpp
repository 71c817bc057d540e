#include "supervisor/process_table.hpp"

#include <csignal>
#include <utility>

#include "supervisor/listeners.hpp"
#include "supervisor/survey.hpp"

namespace mayfly::supervisor {
namespace {

// Together these give other processes 150 ms to end by themselves.
constexpr int straggler_checks = 30;
constexpr useconds_t straggler_pause_micros = 5000;

}  // namespace

ProcessTable::ProcessTable(Link& link, bool sees_memory_kills)
    : link_(link),
      sees_memory_kills_(sees_memory_kills),
      python_listener_(listen_for_python()),
      buffer_listener_(listen_for_output_buffers()) {}

Process& ProcessTable::find_or_add(wire::Id id) {
  return processes_.try_emplace(id, Replies{link_, id}).first->second;
}

Process* ProcessTable::find(wire::Id id) {
  const auto found = processes_.find(id);
  return found == processes_.end() ? nullptr : &found->second;
}

Process* ProcessTable::running_cell() {
  for (auto& [id, process] : processes_) {
    if (process.is_cell() && process.is_running()) return &process;
  }
  return nullptr;
}

void ProcessTable::begin(wire::Id id, wire::Begin settings) {
  for (const std::string& context : settings.dropped_node_contexts) {
    const auto dropped = node_kernels_.extract(context);
    const pid_t pid = dropped ? dropped.mapped()->kernel().pid() : 0;
    if (pid != 0) signal_group(pid, SIGKILL);
  }
  find_or_add(id).begin(std::move(settings));
}

std::optional<wire::Fault> ProcessTable::spawn(wire::Id id, const wire::Spawn& spawn) {
  if (spawn.uses_bootstrap && waiting_) {
    return find_or_add(id).spawn(spawn, std::exchange(waiting_, std::nullopt));
  }
  if (spawn.node_context.empty()) return find_or_add(id).spawn(spawn);
  std::shared_ptr<NodeKernel>& node = node_kernels_[spawn.node_context];
  if (!node || node->kernel().pid() == 0) node = std::make_shared<NodeKernel>();
  return find_or_add(id).run_in_node(spawn, node);
}

void ProcessTable::forget(wire::Id id) {
  Process* process = find(id);
  if (process == nullptr) return;
  if (process->is_cell() && !process->is_node_cell()) {
    process->signal(SIGINT);
  } else {
    process->signal(SIGKILL);
    // Its memory and its place among the processes must be free before the next program starts.
    while (process->is_running()) {
      const auto child = reap_child(Wait::yes);
      if (!child) break;
      record_end(*child);
    }
  }
  process->streams().close(sink_);
  processes_.erase(id);
}

Process* ProcessTable::record_end(const EndedChild& child) {
  if (child.pid == kernel_.pid()) {
    // A template may have reported its child's end just before its own.
    const auto end = kernel_.is_template() ? kernel_.serve() : std::nullopt;
    kernel_ = {};
    if (Process* cell = running_cell()) {
      const wire::Exit with_kernel{.code = child.exit.code, .signal = child.exit.signal};
      cell->mark_ended(end ? end->exit : with_kernel);
    }
  }
  for (auto& [context, node] : node_kernels_) {
    if (node->kernel().pid() == child.pid) node->kernel() = {};
  }
  for (auto& [id, process] : processes_) {
    if (!process.is_running() || process.pid() != child.pid) continue;
    process.mark_ended(child.exit);
    return &process;
  }
  for (auto& [id, process] : processes_) {
    if (process.settings().ends_all) process.add_usage(child.exit);
  }
  return nullptr;
}

// A helper such as the `tee` of `exec > >(tee log)` ends by itself just after the program.
void ProcessTable::let_stragglers_finish() {
  for (int check = 0; check < straggler_checks && has_children(); ++check) {
    if (const auto child = reap_child(Wait::no)) {
      record_end(*child);
    } else {
      usleep(straggler_pause_micros);
    }
  }
}

void ProcessTable::end_all() {
  // The kill is repeated after each child, for a process that was being forked at the last one.
  kill_all();
  while (const auto child = reap_child(Wait::yes)) {
    record_end(*child);
    kill_all();
  }
}

// A template outlives its child only if that child has left no process.
void ProcessTable::end_all_but_template() {
  if (!kernel_.is_template() || !kernel_.is_idle()) end_all();
}

void ProcessTable::reap() {
  while (const auto child = reap_child(Wait::no)) {
    const Process* process = record_end(*child);
    if (process == nullptr || !process->settings().ends_all) continue;
    if (!has_children()) return;
    if (!process->was_killed()) let_stragglers_finish();
    end_all();
  }
}

// Python connects to become the kernel, or else to send its reports.
void ProcessTable::accept_python() {
  Fd socket = accept_from(python_listener_);
  if (!socket) return;
  for (auto& [id, process] : processes_) {
    if (process.settings().becomes_kernel && process.is_running() && kernel_.pid() == 0) {
      kernel_.adopt(process.pid(), std::move(socket), process.settings().becomes_template);
      process.become_kernel(sink_);
      return;
    }
    if (process.connects_for_reports()) {
      process.streams().read_reports_from(std::move(socket));
      return;
    }
  }
}

void ProcessTable::accept_output_buffer() {
  std::optional<SharedOutput> buffer = SharedOutput::receive(buffer_listener_);
  if (!buffer) return;
  for (auto& [id, process] : processes_) {
    if (process.streams().adopt(*buffer)) return;
  }
}

void ProcessTable::hear_kernel() {
  const std::optional<wire::CellEnd> end = kernel_.serve();
  Process* cell = running_cell();
  if (!end || cell == nullptr) return;
  cell->mark_ended(end->exit);
  if (end->left_processes && cell->settings().ends_all) {
    let_stragglers_finish();
    end_all();
  }
}

void ProcessTable::watch(PollSet& polls) {
  sink_.watch(polls);
  for (auto& [context, node] : node_kernels_) node->watch(polls);
  for (auto& [id, process] : processes_) process.watch(polls);
  polls.add(python_listener_.get(), POLLIN, [this] { accept_python(); });
  polls.add(buffer_listener_.get(), POLLIN, [this] { accept_output_buffer(); });
  const pollfd kernel_socket = kernel_.watch();
  polls.add(kernel_socket.fd, kernel_socket.events, [this] { hear_kernel(); });
}

// The processes are visited in the order of their ids. So the host hears of the kernel's end
// before it hears of the end of the cell that was running in it.
void ProcessTable::advance() {
  auto entry = processes_.begin();
  while (entry != processes_.end()) {
    Process& process = entry->second;
    process.check_cpu_time(kernel_);
    process.relay();
    // A killed program may have left a connection, which the next one must not be given.
    if (process.has_ended() && process.connects_for_reports()) accept_python();
    if (!process.has_ended() || !process.streams().drain()) {
      ++entry;
      continue;
    }
    process.streams().close(sink_);
    process.send_exit(sees_memory_kills_ && cgroup_saw_oom_kill());
    entry = processes_.erase(entry);
  }
}

}  // namespace mayfly::supervisor
