#include "sandbox/sandbox.hpp"

#include <fmt/core.h>

#include "backend/common/confinement.hpp"
#include "base/fail.hpp"
#include "plan/verify.hpp"
#include "sandbox/file_request.hpp"
#include "sandbox/startup.hpp"

namespace mayfly {
namespace {

using wire::Access;
using wire::Type;

std::unique_ptr<egress::Proxy> proxy_for(const Network& network) {
  if (network.allow.empty()) return nullptr;
  return std::make_unique<egress::Proxy>(network);
}

wire::Tunnels::Connect connector_for(egress::Proxy* proxy) {
  if (proxy == nullptr) return {};
  return [proxy] { return proxy->connect(); };
}

}  // namespace

Sandbox::Sandbox(std::unique_ptr<Lease> lease, const Network& network)
    : lease_(std::move(lease)),
      proxy_(proxy_for(network)),
      channel_(*lease_, connector_for(proxy_.get())),
      warnings_(spec().warnings) {
  if (proxy_) {
    const Channel::Lock lock = channel_.lock();
    channel_.send(Type::listen, wire::sandbox_id, wire::encode(wire::Count{proxy_port}));
  }
  // Starting it before the hello saves a round trip. It is the image's program, and gets no code
  // yet.
  if (spec().commands.uses_bootstrap) {
    interpreter_ = std::make_unique<Process>(channel_, spec());
    interpreter_->start_ahead(interpreter_spawn(spec().commands));
  }
}

// Once the channel is abandoned, destroying the interpreter writes nothing to it.
Sandbox::~Sandbox() { abandon(); }

Expected<wire::Hello> Sandbox::await_hello(const std::stop_token& stop) {
  if (!channel_.is_usable()) {
    return fail_retryable("start_failed", "mayfly has no file descriptor left for a sandbox",
                          "Raise the limit on mayfly's open files (LimitNOFILE or ulimit -n).");
  }
  Channel::Lock lock = channel_.lock();
  const WaitEnd end = channel_.wait(lock, [this] { return channel_.hello().has_value(); },
                                    {Clock::now() + spec().runtime.traits.start_limit, stop});
  const std::optional<wire::Hello> hello = channel_.hello();
  lock.unlock();
  if (end != WaitEnd::satisfied) return explain_early_end(*this, end, "the sandbox", "");
  const auto waived = verify_sandbox(spec(), *hello);
  if (!waived) return failure(waived);
  warnings_.insert(warnings_.end(), waived->begin(), waived->end());
  hides_message_queues_ = hello->hides_message_queues;
  return *hello;
}

Expected<wire::Ready> Sandbox::await_interpreter(const std::stop_token& stop) {
  if (!interpreter_) return wire::Ready{};
  auto ready = wait_until_ready(*interpreter_, *this, stop);
  if (ready) interpreter_memory_ = ready->memory;
  return ready;
}

// An interpreter gets its variables, its directory and its stdin as it starts. So a command that
// sets them needs a new one, and the waiting one is ended to free its memory.
std::unique_ptr<Process> Sandbox::take_interpreter_for(const Command& command) {
  const auto* spawn = std::get_if<wire::Spawn>(&command.program);
  if (spawn == nullptr || !spawn->uses_bootstrap) return nullptr;
  std::unique_lock lock(interpreter_mutex_);
  std::unique_ptr<Process> interpreter = std::move(interpreter_);
  lock.unlock();
  const bool fits = spawn->argv == spec().commands.run && spawn->env.empty() &&
                    spawn->directory == spec().commands.directory &&
                    spawn->preload == spec().commands.preload &&
                    command.settings.stdin_file.empty();
  return fits ? std::move(interpreter) : nullptr;
}

Expected<std::unique_ptr<Process>> Sandbox::exec(const Command& command, Callbacks callbacks,
                                                 const std::stop_token& stop) {
  if (stop.stop_requested()) return cancelled();
  std::unique_ptr<Process> process = take_interpreter_for(command);
  if (!process) process = std::make_unique<Process>(channel_, spec());
  process->set_callbacks(std::move(callbacks));
  const WaitEnd end = process->start(command, {Clock::now() + startup_limit, stop});
  if (end == WaitEnd::stopped) return cancelled();
  if (end == WaitEnd::deadline) {
    abandon();
    return fail_retryable("engine_timeout", "the sandbox did not take the request's files in time",
                          "Check the host's load, or send less.");
  }
  return process;
}

Expected<void> Sandbox::request(const Access& access, std::span<const Upload> uploads,
                                const std::stop_token& stop) {
  const auto reply = request_files(channel_, access, uploads, stop);
  if (!reply) return failure(reply);
  return {};
}

Expected<void> Sandbox::put(std::span<const Upload> files, const std::stop_token& stop) {
  return request({.kind = Access::put}, files, stop);
}

Expected<CollectedFiles> Sandbox::collect(const Selection& selection, const std::stop_token& stop) {
  const Access access{.kind = Access::get_tree,
                      .path = selection.folder,
                      .limit = selection.limit.count,
                      .includes_caches = selection.includes_caches};
  auto reply = request_files(channel_, access, {}, stop);
  if (!reply) return failure(reply);
  return std::move(reply->collected);
}

Expected<Snapshot> Sandbox::snapshot(Bytes limit, const std::stop_token& stop) {
  auto collected = collect({.limit = limit}, stop);
  if (!collected) return failure(collected);
  if (collected->omitted.empty() && collected->unlisted == 0) {
    return Snapshot{std::move(collected->files)};
  }
  return fail("request_too_large",
              fmt::format("the workspace cannot be saved whole: it has more than {} or {} entries, "
                          "or a pipe, a socket or a name that is not UTF-8",
                          format_size(limit), wire::max_files),
              "Send or make fewer files and folders, and only plain ones.");
}

Expected<void> Sandbox::reset(const std::stop_token& stop) {
  {
    const std::lock_guard lock(interpreter_mutex_);
    interpreter_.reset();
  }
  return request({.kind = Access::reset}, {}, stop);
}

Expected<CollectedFiles> Sandbox::collect_news(Bytes limit, const std::stop_token& stop) {
  auto reply = request_files(channel_, {.kind = Access::get_news, .limit = limit.count}, {}, stop);
  if (!reply) return failure(reply);
  return std::move(reply->collected);
}

Expected<void> Sandbox::restore(std::span<const Upload> files, const std::stop_token& stop) {
  return request({.kind = Access::restore}, files, stop);
}

Expected<void> Sandbox::freeze(const std::stop_token& stop) {
  return request({.kind = Access::freeze}, {}, stop);
}

Expected<void> Sandbox::thaw(const std::stop_token& stop) {
  return request({.kind = Access::thaw}, {}, stop);
}

Expected<CollectedFiles> Sandbox::collect_part(const std::string& folder, Bytes limit,
                                               const std::stop_token& stop) {
  const Access access{.kind = Access::get_part, .path = folder, .limit = limit.count};
  auto reply = request_files(channel_, access, {}, stop);
  if (!reply) return failure(reply);
  return std::move(reply->collected);
}

Expected<std::string> Sandbox::read_file(const std::string& path, Bytes limit,
                                         const std::stop_token& stop) {
  auto reply =
      request_files(channel_, {.kind = Access::get, .path = path, .limit = limit.count}, {}, stop);
  if (!reply) return failure(reply);
  std::vector<CollectedFile>& files = reply->collected.files;
  return files.empty() ? std::string() : std::move(files.front().content);
}

Expected<std::vector<FileInfo>> Sandbox::list(const std::string& path, int depth,
                                              const std::stop_token& stop) {
  auto reply =
      request_files(channel_, {.kind = Access::list, .path = path, .limit = depth}, {}, stop);
  if (!reply) return failure(reply);
  std::vector<FileInfo> listing;
  for (FileDetails& entry : reply->listing) listing.push_back(std::move(entry.info));
  return listing;
}

Expected<std::vector<FileDetails>> Sandbox::describe(const std::string& path, int depth,
                                                     const std::stop_token& stop) {
  auto reply =
      request_files(channel_, {.kind = Access::describe, .path = path, .limit = depth}, {}, stop);
  if (!reply) return failure(reply);
  return std::move(reply->listing);
}

Expected<void> Sandbox::remove(const std::string& path, const std::stop_token& stop) {
  return request({.kind = Access::remove, .path = path}, {}, stop);
}

Expected<void> Sandbox::move(const std::string& from, const std::string& to,
                             const std::stop_token& stop) {
  return request({.kind = Access::move, .path = from, .target = to}, {}, stop);
}

Expected<void> Sandbox::make_folder(const std::string& path, const std::stop_token& stop) {
  return request({.kind = Access::make_folder, .path = path}, {}, stop);
}

void Sandbox::withdraw_temporary_file() {
  const Channel::Lock lock = channel_.lock();
  channel_.send(Type::withdraw, wire::sandbox_id);
  channel_.flush();
}

void Sandbox::expire_within(std::chrono::seconds lifetime) {
  const Channel::Lock lock = channel_.lock();
  channel_.send(Type::expire, wire::sandbox_id, wire::encode(wire::Count{lifetime.count()}));
  channel_.flush();
}

bool Sandbox::is_alive() {
  {
    const Channel::Lock lock = channel_.lock();
    channel_.look();
    if (channel_.is_lost()) return false;
  }
  const std::lock_guard lock(interpreter_mutex_);
  return !interpreter_ || !interpreter_->has_ended();
}

std::string Sandbox::diagnostics() {
  // The lease lets only one thread at a time use its streams.
  const Channel::Lock lock = channel_.lock();
  return lease_->diagnostics();
}

bool Sandbox::is_lost() {
  const Channel::Lock lock = channel_.lock();
  return channel_.is_lost();
}

void Sandbox::abandon() {
  const Channel::Lock lock = channel_.lock();
  channel_.abandon();
}

}  // namespace mayfly
