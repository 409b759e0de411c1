#include "forecast/report/site_map.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <set>

#include <halograph/tasks/forecast/metrics.hpp>

#include "forecast/report/chart.hpp"
#include "forecast/report/html.hpp"

namespace halograph::report {
namespace {

constexpr double map_width = 540;
constexpr double map_height = 380;
constexpr double margin = 14;
constexpr double bar_room = 20;
constexpr double kilometres_a_degree = 111.195;
constexpr std::array shades = {"#fdeaa8", "#fbbf62", "#f08536", "#d1402a", "#8c1032"};

std::pair<double, double> extent(const std::vector<Site>& sites, std::size_t axis) {
  const auto [low, high] =
      std::minmax_element(sites.begin(), sites.end(),
                          [axis](auto& a, auto& b) { return a.point[axis] < b.point[axis]; });
  return {low->point[axis], high->point[axis]};
}

/// Degrees to kilometres, true to scale at the middle latitude.
void project(std::vector<Site>& sites) {
  const auto [south, north] = extent(sites, 1);
  const double shrink = std::cos((south + north) / 2 * std::numbers::pi / 180);
  // Sites on both sides of the date line lie together once longitudes run from 0 to 360.
  const bool pacific = std::all_of(sites.begin(), sites.end(),
                                   [](auto& site) { return std::abs(site.point[0]) > 90; });
  for (Site& site : sites) {
    auto& [x, y] = site.point;
    x = (pacific && x < 0 ? x + 360 : x) * shrink * kilometres_a_degree;
    y *= kilometres_a_degree;
  }
}

/// The values that part the sites into equal shares, one for each shade, from the lowest up.
std::vector<double> bounds_of(const std::vector<Site>& sites) {
  std::vector<double> bounds;
  for (std::size_t i = 0; i <= shades.size(); ++i) {
    bounds.push_back(sites[(sites.size() - 1) * (shades.size() - i) / shades.size()].value);
  }
  return bounds;
}

}  // namespace

std::string draw_map(std::vector<Site> sites, bool geographic) {
  if (geographic) project(sites);
  const auto [left, right] = extent(sites, 0);
  const auto [bottom, top] = extent(sites, 1);
  double units = std::max((right - left) / (map_width - 2 * margin),
                          (top - bottom) / (map_height - bar_room - 2 * margin));
  if (units == 0) units = 1;
  const double radius = std::clamp(65 / std::sqrt(static_cast<double>(sites.size())), 2.2, 7.0);
  const std::vector<double> bounds = bounds_of(sites);

  std::vector<std::string> dots;
  std::string rings;
  std::set<std::pair<long, long>> taken;
  const double spot = sites.size() > 2000 ? 3 : 0.1;
  for (const Site& site : sites) {
    const double x = map_width / 2 + (site.point[0] - (left + right) / 2) / units;
    const double y = (map_height - bar_room) / 2 - (site.point[1] - (bottom + top) / 2) / units;
    const auto at = [&] { return fmt::format(R"(cx="{:.1f}" cy="{:.1f}")", x, y); };
    if (site.ringed)
      rings += fmt::format(R"(<circle class="ring" {} r="{:.1f}"/>)", at(), radius + 3);
    if (!taken.emplace(std::lround(x / spot), std::lround(y / spot)).second) continue;
    const auto shade =
        std::lower_bound(bounds.begin() + 1, bounds.end() - 1, site.value) - bounds.begin() - 1;
    dots.push_back(fmt::format(
        R"(<circle class="site" {} r="{:.1f}" fill="{}"><title>{}: {}</title></circle>)", at(),
        radius, shades.at(shade), escaped(site.name), format_figure(site.value)));
  }

  std::string key;
  for (std::size_t i = 0; i < shades.size(); ++i) {
    key += fmt::format(R"(<span><i class="patch" style="color:{}"></i>to {}</span>)", shades.at(i),
                       format_figure(bounds[i + 1]));
  }
  const double bar = round_step(50 * units);
  return fmt::format(
      R"(<div class=key>{}</div><svg viewBox="0 0 {} {}" role="img">{}{}<path class="ring" d="M{} {}v4h{:.1f}v-4"/><text x="{:.1f}" y="{}">{:g}{}</text></svg>)",
      key, map_width, map_height, fmt::join(dots.rbegin(), dots.rend(), "\n"), rings, margin,
      map_height - 10, bar / units, margin + bar / units + 6, map_height - 4, bar,
      geographic ? " km" : "");
}

}  // namespace halograph::report
