#pragma once

#include <cstdint>
#include <type_traits>

#include <halograph/kernels/public.hpp>

/// The three ways in which a node is numbered. They are distinct types, so they cannot be mixed up.
namespace HALOGRAPH_PUBLIC halograph {

/// As in the user's `edge_index`. The only numbering that reaches a user or a file.
enum class NodeId : std::int32_t {};
/// The position among all nodes once they are ordered by owner.
enum class GlobalId : std::int32_t {};
/// A row on one shard: its owned nodes first, then its halo, ordered by owner.
enum class LocalId : std::int32_t {};

template <class Id, class = std::enable_if_t<std::is_enum_v<Id>>>
[[nodiscard]] constexpr std::int32_t number(Id id) {
  return static_cast<std::int32_t>(id);
}

}  // namespace halograph
