#include <halograph/models/network.hpp>

namespace halograph {

Linear make_head(const NetworkPlan& plan, std::int64_t inputs) {
  Linear head(plan.context(), inputs, plan.outputs, plan.prefix + "head");
  for (const Parameter& part : head.parameters())
    part.value.assign(std::vector<float>(part.value.size()));
  return head;
}

}  // namespace halograph
