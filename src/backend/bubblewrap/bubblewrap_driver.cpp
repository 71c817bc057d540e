#include "backend/bubblewrap/bubblewrap.hpp"
#include "backend/bubblewrap/command.hpp"
#include "base/fail.hpp"
#include "base/files.hpp"

namespace mayfly::bubblewrap {
namespace {

class BubblewrapDriver : public local::Driver {
 public:
  Expected<std::string> check(const PolicySpec& policy, const std::stop_token& /*stop*/) override {
    if (geteuid() != 0 && (!policy.filesystem.read_only || !policy.capabilities.empty()))
      return local::unsupported(policy, "a writable root or capabilities unless mayfly is root");
    return find_bwrap("bubblewrap");
  }

  void prepare(local::Plan& plan, wire::Leftovers& /*leftovers*/) const override {
    prepare_for_bwrap(plan);
  }

  Expected<void> start(const local::Plan& plan, local::Keeper& keeper, local::Streams& /*streams*/,
                       const std::stop_token& /*stop*/) override {
    local::Rooted order = local::rooted(plan);
    order.start.argv =
        command(find_program("bwrap"), plan,
                {plan.confinement.read_only ? "--ro-bind" : "--bind", order.root, "/"});
    keeper.start(order.start);
    return {};
  }
};

}  // namespace

std::unique_ptr<local::Driver> make_driver() { return std::make_unique<BubblewrapDriver>(); }

}  // namespace mayfly::bubblewrap
