// Times a tool call in the library beside `x + 1`, in one session. bench/tools.py runs it.
// Usage: tool_calls POLICY ROUNDS. It prints the three times of each round, in milliseconds.

#include <chrono>
#include <iostream>
#include <mayfly/runner.hpp>
#include <string>
#include <vector>

namespace {

using Clock = std::chrono::steady_clock;

double to_millis(Clock::duration time) {
  return std::chrono::duration<double, std::milli>(time).count();
}

void run_and_check(mayfly::Session& session, const mayfly::Request& request) {
  const mayfly::Result result = session.run(request).value();
  if (result.results.at(0).forms.at("text/plain") != "285")
    throw std::runtime_error(to_json(result));
}

double time_addition(mayfly::Session& session) {
  const Clock::time_point start = Clock::now();
  run_and_check(session, {.code = "x + 1"});
  return to_millis(Clock::now() - start);
}

// From one call's arrival to the next one's, an answer goes to the guest and a call comes back.
double time_round_trip(mayfly::Session& session) {
  std::vector<Clock::time_point> arrivals;
  const auto answer = [&](const mayfly::ToolCall& /*call*/) -> mayfly::Expected<std::string> {
    arrivals.push_back(Clock::now());
    return "285";
  };
  run_and_check(session, {.code = "tools.lookup(city='Oslo')\ntools.lookup(city='Bergen')",
                          .tools = {{.name = "lookup", .function = answer}}});
  return to_millis(arrivals.at(1) - arrivals.at(0));
}

void measure(const std::string& policy, int rounds) {
  mayfly::Runner runner(mayfly::Policy::load(policy).value());
  mayfly::Session plain = runner.open_session().value();
  mayfly::Session restartable = runner.open_session({.restart = true}).value();
  run_and_check(plain, {.code = "x = 284\nx + 1"});
  run_and_check(restartable, {.code = "x = 284\nx + 1"});
  for (int round = 0; round < rounds; ++round) {
    std::cout << time_addition(plain) << ' ' << time_round_trip(plain) << ' '
              << time_addition(restartable) << '\n';
  }
}

}  // namespace

int main(int argc, char** argv) {
  try {
    const std::vector<std::string> arguments(argv + 1, argv + argc);
    measure(arguments.at(0), std::stoi(arguments.at(1)));
  } catch (const std::exception& error) {
    std::cerr << "tool_calls: " << error.what() << '\n';
    return 1;
  }
}
