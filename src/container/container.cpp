#include "container/container.hpp"

#include <fmt/core.h>

#include <csignal>
#include <system_error>
#include <utility>

#include "base/fail.hpp"
#include "container/files.hpp"
#include "container/guest_process.hpp"
#include "container/paths.hpp"
#include "container/session_watch.hpp"

namespace mayfly::container {
namespace {

// A client has this long after the start to watch the container, before it becomes a session.
constexpr Millis time_to_watch = 1s;
// The execs that were killed with the main process have this long to report their ends.
constexpr Millis exec_grace = 2s;

// The exit codes that Docker records for a start that has failed.
int exit_code_of(const Error& error) {
  if (error.code == "program_missing") return 127;
  if (error.code == "program_denied") return 126;
  return 128;
}

std::int64_t size_of(const std::vector<std::string>& texts) {
  std::int64_t size = 0;
  for (const std::string& text : texts) size += std::ssize(text);
  return size;
}

}  // namespace

Container::Container(Context context, Blueprint blueprint, BoundPaths binds)
    : context_(std::move(context)),
      blueprint_(std::move(blueprint)),
      files_(std::make_unique<Files>(context_, blueprint_, std::move(binds))),
      terminal_size_(blueprint_.main.terminal_size),
      execs_(context_, blueprint_, *files_, [this] { end_for_memory(); }) {
  latest_streams_->close();
}

Container::~Container() { remove(); }

ContainerStatus Container::status() const {
  const std::lock_guard lock(mutex_);
  return status_;
}

std::int64_t Container::memory() const {
  // The command and the variables are in the blueprint twice.
  const std::int64_t settings =
      2 * (size_of(blueprint_.main.command) + size_of(blueprint_.config.process.env));
  const auto log = static_cast<std::int64_t>(latest_streams()->output().memory());
  return settings + log + files_->memory();
}

Deadline Container::stopped_since() const {
  const std::lock_guard lock(mutex_);
  return stopped_since_;
}

bool Container::has_command_under_way() {
  if (!execs_.wait_until_none_runs(Clock::now())) return true;
  const std::lock_guard lock(mutex_);
  return running_ && (running_->run_since || !running_->live->is_session());
}

void Container::publish(const std::string& action, std::map<std::string, std::string> details) {
  if (!is_announced_) return;
  details["name"] = blueprint_.name;
  details["image"] = blueprint_.config.image;
  details.insert(blueprint_.config.labels.begin(), blueprint_.config.labels.end());
  context_.events.publish(blueprint_.peer.uid, {action, blueprint_.id, std::move(details)});
}

void Container::announce() {
  const std::lock_guard lock(mutex_);
  is_announced_ = true;
  publish("create");
}

Failure Container::not_running() const {
  return fail("conflict", fmt::format("Container {} is not running", blueprint_.id),
              status_.error.empty() ? "" : "It ended because " + status_.error + ".");
}

Expected<Gate::Turn> Container::take_turn(const std::stop_token& stop) {
  Gate::Turn turn = turns_.enter(stop);
  Lock lock(mutex_);
  if (!turn || !changed_.wait(lock, stop, [this] { return !is_cleaning_up_; })) return cancelled();
  if (removal_.stop_requested()) {
    return fail("no_such_container", "No such container: " + blueprint_.id, "");
  }
  return turn;
}

Expected<bool> Container::start(service::Caller& caller) {
  if (status().state == State::running) return false;
  const auto turn = take_turn(caller.stop);
  if (!turn) return failure(turn);
  if (status().state == State::running) return false;
  // The container may have ended while this call waited for its turn.
  if (thread_.joinable()) thread_.join();
  // Its settings were checked against its own policy. A client must not keep that one for ever.
  if (status().exits > 0 && !context_.is_current()) {
    return fail("conflict",
                "the policy has changed since this container was created, so it cannot start again",
                "Create a new container.");
  }
  const auto launched = launch(caller);
  if (launched) return true;
  note_failed_start(launched.error());
  return failure(launched);
}

Expected<void> Container::launch(service::Caller& caller) {
  auto live = LiveSandbox::take(context_, blueprint_.shape, caller, service::Allowance::runs);
  if (!live) return failure(live);
  const std::shared_ptr<Streams> streams = streams_to_attach();
  auto moved = files_->move_into((*live)->sandbox(), streams->output(), caller.stop);
  if (!moved) return moved;

  ProcessPlan plan = blueprint_.main;
  Lock lock(mutex_);
  if (removal_.stop_requested()) return cancelled();
  plan.terminal_size = terminal_size_;
  lock.unlock();
  const WallTime started = WallClock::now();
  const auto process = std::make_shared<GuestProcess>(context_, blueprint_, *live, streams);
  if (auto ran = process->start(plan, GuestProcess::Role::main, caller.stop); !ran) return ran;

  lock.lock();
  try {
    thread_ = std::jthread(&Container::follow, this, *live, process);
  } catch (const std::system_error& cause) {
    return no_thread(cause);
  }
  files_->forget_kept();
  streams->connect(process);
  latest_streams_ = std::exchange(next_streams_, std::make_shared<Streams>());
  running_ = Running{.live = *live, .process = process};
  if (is_watched_) become_run();
  if (removal_.stop_requested()) {
    process->signal(SIGKILL);
    return {};
  }
  status_ = {.state = State::running,
             .started = started,
             .exits = status_.exits,
             .runtime = (*live)->sandbox().spec().runtime.name};
  publish("start");
  return {};
}

void Container::note_failed_start(const Error& error) {
  const std::lock_guard lock(mutex_);
  // After a refusal for load, the clients that are attached wait for the next try.
  const bool may_be_retried = error.retryable && !blueprint_.config.auto_remove;
  if (may_be_retried) return;
  status_.exit_code = exit_code_of(error);
  status_.error = error.message;
  next_streams_->close();
  if (status_.state != State::removed) next_streams_ = std::make_shared<Streams>();
  if (blueprint_.config.auto_remove) mark_removed();
}

void Container::become_run() {
  Running& running = *running_;
  // What has been a session for a while gets the whole time of a run from now on.
  running.run_since = running.live->is_session() ? Clock::now() : running.started;
  running.process->set_foreground(true);
  // This ends the guest even if mayfly itself is suspended.
  const Limits& limits = context_.spec().limits;
  const auto timeout = std::chrono::ceil<std::chrono::seconds>(limits.timeout);
  running.live->sandbox().expire_within(timeout + 3 * time_to_collect(limits.files));
}

Expected<void> Container::become_session() {
  Running& running = *running_;
  if (running.live->is_session()) return {};
  if (auto claimed = running.live->become_session(context_.service, blueprint_.owner); !claimed) {
    return claimed;
  }
  running.process->set_foreground(false);
  const auto watch = [this, live = running.live, process = running.process,
                      started = running.started](const std::stop_token& stop) {
    if (const auto reason = wait_for_session_limit(context_, *live, started, stop)) {
      process->kill(*reason);
    }
  };
  try {
    running.session_watch = std::jthread(watch);
  } catch (const std::system_error& cause) {
    running.process->kill("mayfly cannot start a thread to watch it");
    return no_thread(cause);
  }
  return {};
}

void Container::choose_run_or_session() {
  if (waiters_ > 0) {
    become_run();
    return;
  }
  const auto session = become_session();
  if (session) return;
  // It is held to the limits of a run, unless an exec finds it a place later.
  running_->why_no_session = session.error().message;
  running_->run_since = running_->started;
}

std::optional<std::string> Container::check_deadlines() {
  const std::lock_guard lock(mutex_);
  Running& running = *running_;
  const Deadline now = Clock::now();
  if (running.kill_at && now >= *running.kill_at) running.process->signal(SIGKILL);
  const bool is_undecided = !running.run_since && !running.live->is_session();
  if (is_undecided && now >= running.started + time_to_watch) choose_run_or_session();
  const Millis timeout = context_.spec().limits.timeout;
  if (!running.run_since || now < *running.run_since + timeout) return std::nullopt;
  std::string reason = "it passed the policy's limits.timeout of " + format_duration(timeout);
  if (!running.why_no_session.empty()) {
    reason += ", and could not be a session: " + running.why_no_session;
  }
  return reason;
}

void Container::follow(std::shared_ptr<LiveSandbox> live, std::shared_ptr<GuestProcess> process) {
  const Outcome outcome = process->follow([this] { return check_deadlines(); });
  process.reset();
  Sandbox& sandbox = live->sandbox();
  // This also waits until `launch` has finished.
  const std::shared_ptr<Streams> streams = latest_streams();
  files_->write_binds_back(sandbox, streams->output());
  note_exit(outcome);

  const bool is_quiet = execs_.wait_until_none_runs(Clock::now() + exec_grace);
  files_->save(sandbox, removal_.get_token());
  if (is_quiet && !sandbox.is_lost()) live->expect_clean_exit();
  sandbox.abandon();
  live.reset();

  const std::lock_guard lock(mutex_);
  is_cleaning_up_ = false;
  changed_.notify_all();
}

void Container::note_exit(const Outcome& outcome) {
  // This is declared before the lock, so that its thread is joined after the lock is released.
  std::optional<Running> ended;
  const std::lock_guard lock(mutex_);
  ended.swap(running_);
  is_cleaning_up_ = true;
  is_watched_ = false;
  stopped_since_ = Clock::now();
  status_.exit_code = outcome.exit_code;
  status_.out_of_memory = outcome.out_of_memory || ended->out_of_memory;
  status_.error = outcome.error;
  status_.finished = WallClock::now();
  ++status_.exits;
  latest_streams_->close();
  changed_.notify_all();
  if (status_.state == State::removed) return;

  status_.state = State::exited;
  if (status_.out_of_memory) publish("oom");
  publish("die", {{"exitCode", std::to_string(outcome.exit_code)}});
  if (blueprint_.config.auto_remove || removal_.stop_requested()) mark_removed();
}

// The kernel may have killed any of the sandbox's processes, so the whole container ends.
void Container::end_for_memory() {
  const std::lock_guard lock(mutex_);
  if (!running_) return;
  running_->out_of_memory = true;
  running_->process->signal(SIGKILL);
}

bool Container::signal(int number) {
  const std::lock_guard lock(mutex_);
  if (!running_) return false;
  running_->process->signal(number);
  publish("kill", {{"signal", std::to_string(number)}});
  return true;
}

bool Container::stop(int number, Clock::duration patience) {
  {
    const std::lock_guard lock(mutex_);
    if (!running_) return false;
    const Deadline kill_at = Clock::now() + patience;
    running_->kill_at = std::min(kill_at, running_->kill_at.value_or(kill_at));
  }
  signal(patience > 0s ? number : SIGKILL);
  return true;
}

void Container::resize(TerminalSize size) {
  const std::lock_guard lock(mutex_);
  terminal_size_ = size;
  if (running_) running_->process->resize(size);
}

void Container::mark_removed() {
  if (status_.state == State::removed) return;
  removal_.request_stop();
  status_.state = State::removed;
  next_streams_->close();
  publish("destroy");
  changed_.notify_all();
}

void Container::remove() {
  Lock lock(mutex_);
  removal_.request_stop();
  if (running_) running_->process->signal(SIGKILL);
  changed_.wait(lock, [this] { return !running_; });
  mark_removed();
}

bool Container::remove_unless_running() {
  const std::lock_guard lock(mutex_);
  if (running_) return false;
  mark_removed();
  return true;
}

void Container::mark_watched() {
  const std::lock_guard lock(mutex_);
  if (!running_) {
    is_watched_ = true;
    return;
  }
  if (!running_->has_exec && !running_->run_since) become_run();
}

std::optional<ContainerStatus> Container::wait(WaitCondition condition, std::uint64_t exits,
                                               const std::stop_token& stop) {
  const auto holds = [&] {
    if (status_.state == State::removed) return true;
    if (condition == WaitCondition::removed) return false;
    if (status_.exits > exits) return true;
    return condition == WaitCondition::not_running && status_.state != State::running;
  };
  Lock lock(mutex_);
  ++waiters_;
  const bool has_held = changed_.wait(lock, stop, holds);
  --waiters_;
  if (!has_held) return std::nullopt;
  return status_;
}

std::shared_ptr<Streams> Container::latest_streams() const {
  const std::lock_guard lock(mutex_);
  return latest_streams_;
}

std::shared_ptr<Streams> Container::streams_to_attach() const {
  const std::lock_guard lock(mutex_);
  return running_ ? latest_streams_ : next_streams_;
}

Expected<std::string> Container::create_exec(ProcessConfig config) {
  {
    const std::lock_guard lock(mutex_);
    if (!running_) return not_running();
    const bool is_clients_run = running_->run_since && running_->why_no_session.empty();
    if (!is_clients_run) {
      if (const auto session = become_session(); !session) return failure(session);
      running_->run_since.reset();
      running_->why_no_session.clear();
    }
    running_->has_exec = true;
  }
  return execs_.create(std::move(config));
}

Expected<std::shared_ptr<Streams>> Container::start_exec(const std::string& id,
                                                         service::Caller& caller) {
  Lock lock(mutex_);
  if (!running_) return not_running();
  const std::shared_ptr<LiveSandbox> live = running_->live;
  lock.unlock();
  auto streams = execs_.start(id, live, caller);
  lock.lock();
  if (!streams && !running_) return not_running();
  return streams;
}

template <class T>
Expected<T> Container::with_files(const std::stop_token& stop,
                                  const std::function<Expected<T>(Sandbox*)>& call) {
  auto turn = take_turn(stop);
  if (!turn) return failure(turn);
  Lock lock(mutex_);
  if (!running_) {
    if (!changed_.wait(lock, stop, [this] { return !is_cleaning_up_; })) return cancelled();
    lock.unlock();
    return call(nullptr);
  }
  const std::shared_ptr<LiveSandbox> live = running_->live;
  lock.unlock();
  turn->reset();
  const service::Claim under_way = live->begin_call();
  Expected<T> outcome = call(&live->sandbox());
  // The container may have ended during the call, and then its files are kept elsewhere.
  const bool has_ended =
      !outcome && outcome.error().code == "sandbox_lost" && status().state != State::running;
  return has_ended ? with_files(stop, call) : outcome;
}

Expected<PathInfo> Container::stat(const std::string& path, service::Caller& caller) {
  return with_files<PathInfo>(
      caller.stop, [&](Sandbox* sandbox) { return files_->stat(sandbox, path, caller); });
}

Expected<std::vector<FileEntry>> Container::read(const std::string& path, service::Caller& caller) {
  return with_files<std::vector<FileEntry>>(
      caller.stop, [&](Sandbox* sandbox) { return files_->read(sandbox, path, caller); });
}

Expected<void> Container::write(const std::string& folder, std::vector<FileEntry> entries,
                                service::Caller& caller) {
  for (FileEntry& entry : entries) entry.path = path_below(folder, entry.path);
  return with_files<void>(caller.stop, [&](Sandbox* sandbox) {
    return files_->write(sandbox, folder, entries, caller);
  });
}

}  // namespace mayfly::container
