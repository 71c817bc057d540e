#include "fakes/fake_backend.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "base/fail.hpp"
#include "fakes/fake_supervisor.hpp"
#include "plan/resolve.hpp"
#include "policy/image_names.hpp"
#include "runner/make_runner.hpp"

namespace mayfly {
namespace {

bool pass_gate(FakeHost& host, const std::string& name, const std::stop_token& stop) {
  return host.wait([&](const FakeState& state) { return !state.closed_gates.contains(name); },
                   stop);
}

// Reads one field without copying the whole state.
template <class T>
T read_state(FakeHost& host, T FakeState::*field) {
  T value{};
  host.change([&](const FakeState& state) { value = state.*field; });
  return value;
}

std::optional<ImageInfo> image_named(const std::vector<ImageInfo>& images,
                                     const std::string& name) {
  for (const ImageInfo& image : images) {
    if (std::ranges::count(image.names, short_image_name(name)) > 0) return image;
  }
  return std::nullopt;
}

// Returns the scripted image of that name, if there is one to have or to pull.
std::optional<ImageInfo> find_or_pull(FakeHost& host, const std::string& name) {
  std::optional<ImageInfo> image;
  host.change([&](FakeState& state) {
    image = image_named(state.images, name);
    if (image) return;
    image = image_named(state.pullable_images, name);
    if (image) state.images.push_back(*image);
  });
  return image;
}

class FakeLease : public Lease {
 public:
  FakeLease(FakeHost& host, std::string id, SandboxSpec spec)
      : host_(host), id_(std::move(id)), spec_(std::move(spec)) {
    std::array<int, 2> ends{};
    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data());
    socket_.reset(ends[0]);
    supervisor_ = std::make_unique<FakeSupervisor>(host_, id_, spec_, Fd(ends[1]));
  }

  ~FakeLease() override {
    pass_gate(host_, "removal", {});
    supervisor_.reset();
    host_.change([this](FakeState& state) { state.live_sandboxes.erase(id_); });
  }
  FakeLease(const FakeLease&) = delete;
  FakeLease& operator=(const FakeLease&) = delete;

  [[nodiscard]] const std::string& id() const override { return id_; }
  [[nodiscard]] const SandboxSpec& spec() const override { return spec_; }
  [[nodiscard]] int fd() const override { return socket_.get(); }
  [[nodiscard]] std::string diagnostics() const override { return {}; }

  bool read(std::string& bytes) override {
    std::array<char, wire::chunk_size> buffer;
    const ssize_t count = recv(socket_.get(), buffer.data(), buffer.size(), MSG_DONTWAIT);
    if (count > 0) bytes.append(buffer.data(), static_cast<std::size_t>(count));
    return count > 0 || (count < 0 && errno == EAGAIN);
  }

  std::size_t write(std::string_view bytes) override {
    const ssize_t count =
        send(socket_.get(), bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (count >= 0) return static_cast<std::size_t>(count);
    return errno == EAGAIN ? 0 : bytes.size();
  }

  Expected<MemoryKill> killed_for_memory(OomCheck check) override {
    const auto outage = read_state(host_, &FakeState::outage);
    if (outage && check != OomCheck::cached) return Failure(*outage);
    const bool killed = read_state(host_, &FakeState::killed_for_memory).contains(id_);
    return killed ? MemoryKill::yes : MemoryKill::no;
  }

  Expected<std::chrono::nanoseconds> cpu_time(const std::stop_token& /*stop*/) override {
    return read_state(host_, &FakeState::cpu_time);
  }

  [[nodiscard]] std::optional<MemoryUse> memory_use() const override {
    return MemoryUse{.total = {30 * mib}, .cache = {10 * mib}};
  }

  void expect_clean_exit() override {
    host_.change([this](FakeState& state) { state.clean_exits.insert(id_); });
  }

 private:
  FakeHost& host_;
  const std::string id_;
  const SandboxSpec spec_;
  Fd socket_;
  std::unique_ptr<FakeSupervisor> supervisor_;
};

}  // namespace

Expected<void> FakeBackend::ping() {
  const auto outage = read_state(host_, &FakeState::outage);
  if (outage) return Failure(*outage);
  return {};
}

Expected<void> FakeBackend::probe(const std::stop_token& /*stop*/) { return ping(); }

Expected<SandboxSpec> FakeBackend::find_spec(const Language& language,
                                             const std::stop_token& stop) {
  if (const auto present = probe(stop); !present) return failure(present);
  auto spec = resolve(policy_, language, ideal_host(policy_.runtimes.front()));
  if (!spec) return spec;
  if (read_state(host_, &FakeState::missing_images).contains(spec->image.name)) {
    return fail("image_missing", "the engine has no image " + spec->image.name, "Pull it.");
  }
  spec->image.id = read_state(host_, &FakeState::image_id);
  if (const auto image = find_or_pull(host_, spec->image.name)) {
    spec->image.env = image->env;
    spec->image.volumes = image->volumes;
  }
  return spec;
}

Expected<std::unique_ptr<Lease>> FakeBackend::launch(const SandboxSpec& spec,
                                                     std::chrono::seconds lifetime,
                                                     const std::stop_token& stop) {
  if (!pass_gate(host_, "launch", stop)) return cancelled();
  std::optional<Error> error;
  std::string id;
  host_.change([&](FakeState& state) {
    if (!state.launch_errors.empty()) {
      error = state.launch_errors.front();
      state.launch_errors.pop_front();
      return;
    }
    id = "fake-" + std::to_string(state.launches.size() + 1);
    state.launches.push_back({id, spec, lifetime});
    state.live_sandboxes.insert(id);
  });
  if (error) return Failure(*error);
  return std::make_unique<FakeLease>(host_, id, spec);
}

Expected<std::unique_ptr<Lease>> FakeBackend::launch_for(const Language& language,
                                                         const LaunchOptions& options,
                                                         const std::stop_token& stop) {
  auto spec = find_spec(language, stop);
  if (!spec) return failure(spec);
  return launch(with_options(std::move(*spec), options), options.lifetime, stop);
}

bool FakeBackend::is_current(const Language& /*language*/, const SandboxSpec& spec,
                             const std::stop_token& /*stop*/) {
  return !ping() || spec.image.id == read_state(host_, &FakeState::image_id);
}

bool FakeBackend::compile_bytecode(const Language& /*language*/, const SandboxSpec& /*spec*/,
                                   const std::stop_token& /*stop*/) {
  return false;
}

Expected<std::optional<ImageInfo>> FakeBackend::describe_image(const std::string& name,
                                                               const std::stop_token& /*stop*/) {
  if (const auto reachable = ping(); !reachable) return failure(reachable);
  return image_named(read_state(host_, &FakeState::images), name);
}

Expected<std::vector<ImageInfo>> FakeBackend::list_images(const std::stop_token& /*stop*/) {
  if (const auto reachable = ping(); !reachable) return failure(reachable);
  return read_state(host_, &FakeState::images);
}

bool FakeBackend::has_found_engine() const {
  return read_state(host_, &FakeState::has_found_engine);
}

void FakeBackend::examine(Checkup& checkup) {
  const auto reachable = ping();
  if (reachable) {
    checkup.add_ok("engine", "fake");
  } else {
    checkup.add_failure("engine", reachable.error());
  }
}

Runner fake_runner(FakeHost& host, const Policy& policy, const RunnerOptions& options) {
  return make_runner(policy, options, std::make_unique<FakeBackend>(host, spec_of(policy)));
}

}  // namespace mayfly
