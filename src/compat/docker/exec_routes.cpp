#include <utility>

#include "base/text.hpp"
#include "compat/docker/attachment.hpp"
#include "compat/docker/call.hpp"
#include "compat/docker/create_body.hpp"
#include "compat/docker/query.hpp"
#include "compat/docker/views.hpp"

namespace mayfly::compat::docker {
namespace {

struct FoundExec {
  container::ContainerPtr container;
  container::ExecStatus status;
};

Expected<FoundExec> find_exec(const Call& call) {
  for (const container::ContainerPtr& container : call.engine.list(call.peer.uid)) {
    if (auto status = container->execs().status(call.reference)) {
      return FoundExec{container, std::move(*status)};
    }
  }
  return fail("no_such_exec", "No such exec instance: " + printable(call.reference, 255), "");
}

Expected<http::Response> create_exec(Call& call, const container::ContainerPtr& container) {
  if (auto accepting = call.engine.service().check_accepting(); !accepting)
    return failure(accepting);
  auto config = read_exec_body(call.exchange.body, spec_of(container->policy()));
  if (!config) return failure(config);
  const auto id = container->create_exec(std::move(*config));
  if (!id) return failure(id);
  return http::json_reply({{"Id", *id}}, 201);
}

Expected<http::Response> start_exec(Call& call) {
  const auto exec = find_exec(call);
  if (!exec) return failure(exec);
  const auto start = read_exec_start_body(call.exchange.body);
  if (!start) return failure(start);
  if (auto held = call.hold_stream(); !held) return failure(held);
  if (start->terminal_size.rows > 0) {
    exec->container->execs().resize(call.reference, start->terminal_size);
  }
  const container::ProcessConfig& config = exec->status.config;
  // A client that has sent all of its input already looks like one that has hung up.
  if (config.attach_stdin) call.caller().stop = call.exchange.server_stopped;
  const auto streams = exec->container->start_exec(call.reference, call.caller());
  if (!streams) return failure(streams);
  if (start->detach) {
    (*streams)->end_input();
    return http::Response{.content_type = "text/plain"};
  }
  const OutputFormat format{config.attach_stdout, config.attach_stderr, start->terminal};
  const auto input =
      config.attach_stdin ? Attachment::Input::until_its_end : Attachment::Input::none;
  return attach_connection({.streams = *streams, .format = format, .input = input});
}

Expected<http::Response> inspect_exec(Call& call) {
  const auto exec = find_exec(call);
  if (!exec) return failure(exec);
  return http::json_reply(exec_details(exec->status, exec->container->blueprint().id));
}

Expected<http::Response> resize_exec(Call& call) {
  const auto exec = find_exec(call);
  if (!exec) return failure(exec);
  const auto size = read_terminal_size(call.exchange.query);
  if (!size) return failure(size);
  exec->container->execs().resize(call.reference, *size);
  return http::Response{.content_type = "text/plain"};
}

}  // namespace

Routes exec_routes() {
  return {{"POST", "/containers/{}/exec", with_container(create_exec)},
          {"POST", "/exec/{}/start", start_exec},
          {"POST", "/exec/{}/resize", resize_exec},
          {"GET", "/exec/{}/json", inspect_exec}};
}

}  // namespace mayfly::compat::docker
