#pragma once

#include "elements/arrays.hpp"
#include "elements/graphs.hpp"
#include "elements/training.hpp"
#include "elements/windows.hpp"
#include "fused/stack_terms.hpp"

namespace halograph::kernels {

/// An op whose elements are independent, and written once. Both back ends loop over them.
template <class Op>
concept PerElement = requires(const Op& op) {
  element_count(op);
};

}  // namespace halograph::kernels
