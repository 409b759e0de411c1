#include <halograph/core/op.hpp>
#include <halograph/kernels/error.hpp>

#include "transport/transport.hpp"

namespace halograph {

std::unique_ptr<Transport> make_nccl_transport(Team&, kernels::Backend&, bool) {
  throw Error(
      "several GPUs need NCCL, which this build lacks: install libnccl-dev and build again, or "
      "use the one device cuda:0");
}

std::string nccl_version() { return ""; }

}  // namespace halograph
