#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <map>
#include <string>
#include <vector>

namespace halograph::test {

using Values = std::vector<double>;
/// Outputs and gradients by name.
using Outcome = std::map<std::string, Values>;

/// max |a - b| <= tolerance * max |b|. It fails on NaN, on infinity and on unequal sizes.
testing::AssertionResult agree(const Values& a, const Values& b, double tolerance = 1e-5);
testing::AssertionResult agree(const std::vector<float>& a, const std::vector<float>& b,
                               double tolerance = 1e-5);
/// For each name apart.
testing::AssertionResult agree(const Outcome& a, const Outcome& b, double tolerance = 1e-5);

testing::AssertionResult all_finite(const Outcome& outcome);

/// Unlike a failure of `agree`, it needs both to be finite and of one size.
template <class A, class B>
bool differ(const A& a, const B& b, double tolerance = 1e-5) {
  return a.size() == b.size() && agree(a, a) && agree(b, b) && !agree(a, b, tolerance);
}

/// `text` holds each of `parts`.
testing::AssertionResult mentions(const std::string& text, const std::vector<std::string>& parts);
/// `work` throws an Error whose message holds each of `parts`.
testing::AssertionResult refuses(const std::function<void()>& work,
                                 const std::vector<std::string>& parts);

}  // namespace halograph::test
