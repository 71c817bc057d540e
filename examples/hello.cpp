#include <iostream>
#include <mayfly/runner.hpp>

int main() {
  mayfly::Runner runner;
  const auto result = runner.run({.code = "print(sum(i * i for i in range(10)))"});
  std::cout << (result ? result->stdout_data : result.error().message + "\n");
  return result && result->status == mayfly::Status::ok ? 0 : 1;
}
