#include "support.hpp"
#include "targets.hpp"

namespace mayfly {
namespace {

TEST(Fuzz, SeedsAndPastFindingsBreakNoRule) {
  for (const auto& [name, target] : fuzz::targets()) {
    for (const auto& input :
         std::filesystem::directory_iterator(SAMPLES "/../../fuzz/inputs/" + name))
      EXPECT_NO_THROW(target(contents(input.path()))) << input.path();
  }
}

}  // namespace
}  // namespace mayfly
