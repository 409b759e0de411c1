// Where pedestrians will walk: 8 frames in, and 12 out. People come and go, and each frame has a
// new graph of who is near whom. A scene has lines of `frame person x y`, in metres, and the last
// scene is left out for testing. Without files, crowds are simulated.
//
//     trajectories [DEVICES [SCENE.txt ...]]        trajectories cpu hotel.txt univ.txt zara1.txt

#include <complex>
#include <cstdio>
#include <fstream>
#include <map>
#include <random>

#include <halograph/halograph.hpp>

using namespace halograph;

using Point = std::complex<float>;                        // Multiplying by one of length 1 rotates.
using Scene = std::vector<std::map<std::string, Point>>;  // Who is where, in each frame.
constexpr int seen = 8, ahead = 12, epochs = 6, radius = 2;

Scene read_scene(const std::string& path) {
  std::ifstream file(path);
  std::map<double, Scene::value_type> frames;
  std::string person;
  for (double time, x, y; file >> time >> person >> x >> y;) frames[time][person] = Point(x, y);
  if (!file.eof()) throw std::runtime_error("cannot read `frame person x y` from " + path);
  Scene scene;
  for (const auto& [time, people] : frames) scene.push_back(people);
  return scene;
}

/// Someone enters at every third frame, and walks along a curve for 25 frames.
Scene simulate_scene(unsigned seed) {
  std::mt19937 random(seed);
  const auto draw = [&] { return static_cast<float>(random() % 1000) / 1000; };
  Scene scene(145);
  for (int first = 0; first <= 120; first += 3) {
    Point place{4 * draw(), 4 * draw()}, velocity = std::polar(0.4F, 6.28F * draw());
    const Point turn = std::polar(1.0F, 0.1F * draw() - 0.05F);
    for (int t = first; t < first + 25; ++t)
      scene[t][std::to_string(first)] = place += velocity *= turn;
  }
  return scene;
}

/// Frame `now` of the window that starts at `first`, as each walker sees it when facing forwards.
/// The last frame's targets are how far each will stray from constant velocity.
Frame make_frame(const Scene& scene, int first, int now) {
  const auto add = [](std::vector<float>& to, std::initializer_list<Point> points) {
    for (const Point point : points) to.insert(to.end(), {point.real(), point.imag()});
  };
  const auto velocity = [&](const std::string& id, int t) {
    const bool known = t > first && scene[t].contains(id) && scene[t - 1].contains(id);
    return known ? scene[t].at(id) - scene[t - 1].at(id) : Point();
  };
  Frame frame;
  std::vector<std::int64_t> targets;
  for (const auto& [id, place] : scene[now]) {
    const Point own = velocity(id, now), facing = std::polar(1.0F, -std::arg(own));
    // Jitter and gentle turns differ a hundredfold, so a change's size goes in as a logarithm.
    const Point change = (own - velocity(id, now - 1)) * facing;
    const float size = std::abs(change) + 0.005F;
    add(frame.x, {{3 * std::abs(own), std::log(size) + 3}, change / size});
    for (std::int64_t row = -1; const auto& [other, there] : scene[now]) {
      ++row;
      if (other == id || std::abs(there - place) > radius) continue;
      frame.edge_index.push_back(row);
      targets.push_back(std::ssize(frame.node_ids));
      const Point closing = 3.0F * (velocity(other, now) - own);
      add(frame.edge_features, {(there - place) * facing, closing * facing});
    }
    frame.node_ids.push_back(id);
    if (now < first + seen - 1) continue;
    bool stays = true;  // As is usual, only those who are in all 20 frames are scored.
    for (int t = first; t <= now + ahead; ++t) stays = stays && scene[t].contains(id);
    for (int t = 1; t <= ahead; ++t) {
      const Point expected = place + own * static_cast<float>(t);
      add(frame.y, {stays ? (scene[now + t].at(id) - expected) * facing : Point(NAN, NAN)});
    }
  }
  frame.edge_index.insert(frame.edge_index.end(), targets.begin(), targets.end());
  return frame;
}

int main(int count, char** words) try {
  std::vector<Scene> scenes;
  for (int word = 2; word < count; ++word) scenes.push_back(read_scene(words[word]));
  if (scenes.empty()) scenes = {simulate_scene(1), simulate_scene(2), simulate_scene(3)};
  std::vector<std::vector<Frame>> training, test;
  for (Scene& scene : scenes) {
    const bool left_out = &scene == &scenes.back();
    for (int side = 0; side < (left_out ? 1 : 2); ++side) {  // Training also sees mirror images.
      for (int first = 0; first + seen + ahead <= std::ssize(scene); ++first) {
        std::vector<Frame>& frames = (left_out ? test : training).emplace_back();
        for (int t = first; t < first + seen; ++t) frames.push_back(make_frame(scene, first, t));
      }
      for (auto& people : scene)
        for (auto& [id, place] : people) place = std::conj(place);
    }
  }
  if (training.empty() || test.empty()) throw std::runtime_error("give two scenes of 20 frames");

  LaunchOptions where{.devices = count > 1 ? words[1] : "auto"};
  const Resources machine = survey(where);
  where.shards = machine.ranks % 2 == 0 ? 2 : 1;  // Four ranks make a 2 x 2 grid.
  // A long training magnifies the rounding in which grids differ, so this takes the most digits.
  where.precision = machine.device.is_gpu() ? Precision::fp32 : Precision::fp64;
  launch(where, [&](Context& ctx) {
    const SequenceLoader::Options options{.inputs = 4, .outputs = 2 * ahead, .edge_inputs = 4};
    const SequenceLoader loader(ctx, training, options);
    const Linear edge(ctx, 4, 16), message(ctx, 16, 16), body(ctx, 32, 64),
        head(ctx, 64, 2 * ahead);
    // Neighbours speak through the messages alone, since each state is in its walker's own frame.
    const GConvGru cell(ctx, {.inputs = 4 + 16, .hidden = 32, .hops = 0});
    const auto model = [&](const Batch& batch) {
      std::vector<Tensor> x;
      for (int t = 0; t < seen; ++t) {
        const DeviceGraph& graph = batch.inputs.graph(t);
        const Tensor sent = relu(message(relu(edge(graph.edge_features()))));
        x.push_back(concat_channels({batch.inputs.x(t), mean_at_targets(graph, sent)}));
      }
      std::vector<Tensor> outputs = cell.unroll(batch.inputs.with(x));
      for (Tensor& output : outputs) output = head(relu(body(output)));
      return outputs;
    };
    Adam adam({edge, message, cell, body, head});
    for (int epoch = 0; epoch < epochs; ++epoch) {
      adam.set_learning_rate(0.005 * (epochs - epoch) / epochs);
      for (const Batch& batch : loader.shuffled(epoch))
        adam.step([&] { return masked_huber(model(batch), batch.targets, 0.01); });
    }

    const SequenceLoader::Outputs predicted = SequenceLoader(ctx, test, options).predict(model);
    if (!ctx.is_main()) return;
    for (const float share : {1.0F, 0.0F}) {  // Without the correction, it is constant velocity.
      double all = 0, last = 0, walkers = 0;
      for (std::size_t window = 0; window < test.size(); ++window) {
        const std::vector<float>& y = test[window].back().y;
        for (std::size_t i = 0; i < y.size(); i += 2) {
          if (std::isnan(y[i])) continue;
          const Point guess(predicted[window].back()[i], predicted[window].back()[i + 1]);
          const double miss = std::abs(share * guess - Point(y[i], y[i + 1]));
          all += miss / ahead;
          if (i / 2 % ahead == ahead - 1) last += miss;
          if (i / 2 % ahead == 0) ++walkers;
        }
      }
      std::printf("%s: mean error %.3f m, final error %.3f m\n",
                  share > 0 ? "model" : "constant velocity", all / walkers, last / walkers);
    }
  });
} catch (const std::exception& failure) {
  std::fprintf(stderr, "%s\n", failure.what());
  return 1;
}
