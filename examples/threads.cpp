// One runner serves many threads, and each run has a sandbox of its own.

#include <future>
#include <iostream>
#include <mayfly/runner.hpp>
#include <vector>

int main() {
  mayfly::Runner runner;
  const auto square = [&](int number) {
    return runner.run({.code = "print(int(input()) ** 2)", .stdin_data = std::to_string(number)});
  };
  std::vector<std::future<mayfly::Expected<mayfly::Result>>> runs;
  for (int number = 1; number <= 8; ++number)
    runs.push_back(std::async(std::launch::async, square, number));
  for (auto& run : runs) {
    const auto result = run.get();
    if (!result) {
      std::cerr << result.error().message << "\n" << result.error().fix << "\n";
      return 1;
    }
    std::cout << result->stdout_data;
  }
}
