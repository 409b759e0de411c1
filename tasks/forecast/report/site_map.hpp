#pragma once

#include <array>
#include <string>
#include <vector>

namespace halograph::report {

struct Site {
  std::array<double, 2> point;
  double value = 0;
  std::string name;
  bool ringed = false;
};

/// A dot for each site, coloured by its value. `sites` run from the highest value down. Where many
/// fall on one spot, the highest stands for them.
std::string draw_map(std::vector<Site> sites, bool geographic);

}  // namespace halograph::report
