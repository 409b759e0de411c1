#pragma once

#include <variant>

#include <halograph/core/communicator.hpp>
#include <halograph/core/context.hpp>
#include <halograph/kernels/backend.hpp>

namespace halograph {

using AnyCommand = std::variant<kernels::Op, BeginExchange, FinishExchange, AllReduce, AllGather>;

/// One piece of queued work.
struct Command : AnyCommand {
  using AnyCommand::AnyCommand;
};

}  // namespace halograph
