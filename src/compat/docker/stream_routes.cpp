#include <memory>
#include <utility>

#include "base/text.hpp"
#include "compat/docker/attachment.hpp"
#include "compat/docker/call.hpp"
#include "compat/docker/log_reader.hpp"
#include "compat/docker/query.hpp"

namespace mayfly::compat::docker {
namespace {

// A client that does not read its attachment holds up a wait for this long, as in Docker.
constexpr Millis max_wait_for_attachments = 2s;

OutputFormat requested_format(const Call& call, const container::Container& container) {
  return {.wants_stdout = is_true(call.query("stdout")),
          .wants_stderr = is_true(call.query("stderr")),
          .is_raw = container.blueprint().main.terminal};
}

Expected<http::Response> attach(Call& call, const container::ContainerPtr& container) {
  if (auto held = call.hold_stream(); !held) return failure(held);
  const container::Config& config = container->blueprint().config;
  const bool wants_log = is_true(call.query("logs"));
  Attachment attachment{.streams = container->streams_to_attach(),
                        .format = requested_format(call, *container),
                        .follows = is_true(call.query("stream"))};
  if (wants_log && container->status().state == container::State::exited) {
    attachment.streams = container->latest_streams();
  } else if (attachment.follows) {
    container->mark_watched();
  }
  if (!wants_log) attachment.start = attachment.streams->output().end();
  if (attachment.follows && config.open_stdin && is_true(call.query("stdin"))) {
    attachment.input =
        config.stdin_once ? Attachment::Input::until_its_end : Attachment::Input::shared;
  }
  return attach_connection(std::move(attachment));
}

Expected<LogOptions> read_log_options(const Call& call, const container::Container& container) {
  const OutputFormat format = requested_format(call, container);
  if (!format.wants_stdout && !format.wants_stderr) {
    return fail("invalid_request", "no stream is chosen", "Set stdout or stderr, or both.");
  }
  const auto tail = read_count(call.exchange.query, "tail");
  if (!tail) return failure(tail);
  const auto since = read_time(call.exchange.query, "since");
  if (!since) return failure(since);
  const auto until = read_time(call.exchange.query, "until");
  if (!until) return failure(until);
  return LogOptions{.format = format,
                    .follows = is_true(call.query("follow")),
                    .has_timestamps = is_true(call.query("timestamps")),
                    .tail = *tail,
                    .since = *since,
                    .until = *until};
}

Expected<http::Response> logs(Call& call, const container::ContainerPtr& container) {
  const auto options = read_log_options(call, *container);
  if (!options) return failure(options);
  if (!container->blueprint().config.serves_logs) {
    return fail("unsupported", "configured logging driver does not support reading",
                "Create the container with another log driver than 'none'.");
  }
  if (auto held = call.hold_stream(); !held) return failure(held);
  if (options->follows && container->status().state == container::State::running) {
    container->mark_watched();
  }
  auto next_lines = [reader = LogReader(container->latest_streams(), *options),
                     stop = call.exchange.hung_up]() mutable { return reader.next(stop); };
  return http::Response{.content_type = options->format.content_type(),
                        .next_piece = std::move(next_lines)};
}

Expected<container::WaitCondition> read_condition(const std::string& name) {
  if (name.empty() || name == "not-running") return container::WaitCondition::not_running;
  if (name == "next-exit") return container::WaitCondition::next_exit;
  if (name == "removed") return container::WaitCondition::removed;
  return fail("invalid_request", "invalid condition: " + quote(name),
              "Give not-running, next-exit or removed.");
}

// The head of this reply goes out at once, because the docker command waits for it before it starts
// the container.
Expected<http::Response> wait_for_container(Call& call, const container::ContainerPtr& container) {
  const auto condition = read_condition(call.query("condition"));
  if (!condition) return failure(condition);
  if (auto held = call.hold_stream(); !held) return failure(held);
  const container::ContainerStatus before = container->status();
  const bool holds_already = *condition == container::WaitCondition::not_running &&
                             before.state != container::State::running;
  // `docker run -d` waits before the start, and leaves just after it. Such a wait makes the
  // container a run only if it is still under way a second after the start.
  const container::ProcessConfig& config = container->blueprint().config.process;
  const bool may_leave =
      before.state != container::State::running && !config.attach_stdout && !config.attach_stderr;
  if (!holds_already && !may_leave) container->mark_watched();

  auto result = [container, before, holds_already, condition = *condition,
                 stop = call.exchange.hung_up,
                 has_replied = false]() mutable -> std::optional<std::string> {
    if (std::exchange(has_replied, true)) return std::nullopt;
    const auto status = holds_already ? before : container->wait(condition, before.exits, stop);
    if (!status) return std::nullopt;
    // dockerode's `run` takes this reply as the sign that all output has come.
    container->latest_streams()->wait_until_sent(Clock::now() + max_wait_for_attachments, stop);
    return dump({{"StatusCode", status->exit_code}, {"Error", nullptr}}) + "\n";
  };
  return http::Response{.next_piece = std::move(result)};
}

}  // namespace

Routes stream_routes() {
  return {{"POST", "/containers/{}/attach", with_container(attach)},
          {"GET", "/containers/{}/logs", with_container(logs)},
          {"POST", "/containers/{}/wait", with_container(wait_for_container)}};
}

}  // namespace mayfly::compat::docker
