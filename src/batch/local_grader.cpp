#include <unistd.h>

#include "base/fail.hpp"
#include "batch/grader.hpp"
#include "grading/grade_json.hpp"
#include "request/cpu_time.hpp"
#include "request/names.hpp"

namespace mayfly::batch {
namespace {

class LocalGrader : public Grader {
 public:
  LocalGrader(Policy policy, const RunnerOptions& options) : runner_(std::move(policy), options) {}

  Attempt grade(const Json& request, const std::stop_token& stop) override {
    return {.grade = run(request, stop)};
  }

 private:
  // The JSON is a copy, because reading the request empties it and a retry needs it again.
  Expected<Json> run(Json json, const std::stop_token& stop) {
    auto request = grading::take_grade_request(json);
    if (!request) return failure(request);
    const auto reachable = check_cpu_time_is_reachable(request->solution, runner_.policy());
    if (!reachable) return failure(reachable);
    request->solution.caller = caller_name_of(getuid());
    const auto graded = runner_.grade(*request, stop);
    if (!graded) return failure(graded);
    return grading::grade_json(*graded);
  }

  Runner runner_;
};

}  // namespace

std::unique_ptr<Grader> make_local_grader(Policy policy, const RunnerOptions& options) {
  return std::make_unique<LocalGrader>(std::move(policy), options);
}

}  // namespace mayfly::batch
