#include <fmt/format.h>

#include <halograph/halograph.hpp>

#include "cli/program.hpp"

// tests/samples/ has files of format version 2, and the results that their writer got from them.
namespace halograph::test {
namespace {

constexpr std::array samples = {"dataset-2.h5",    "dataset-2-packed.h5", "model-2.h5",
                                "checkpoint-2.h5", "run-2.h5.checkpoint", "stream-2.h5",
                                "imputer-2.h5",    "dataset-2-lists.h5",  "links-2.h5",
                                "classifier-2.h5", "results-2.json"};

class Version2 : public Program {
 protected:
  [[nodiscard]] Dataset dataset() const { return load_dataset(folder / "dataset-2.h5"); }

  void write_datasets() {
    std::string readings = "time,a,b,c\n";
    std::string prices = "time,price\n";
    for (int hour = 0; hour < 72; ++hour) {
      const std::string time = fmt::format("2024-06-{:02} {:02}:00", 1 + hour / 24, hour % 24);
      readings += fmt::format("{},{},{},{}\n", time, 10 + hour % 6, 20.5 + hour % 4,
                              hour == 9 ? -1 : 30 + hour % 12);
      prices += fmt::format("{},{}\n", time, hour % 5);
    }
    folder.write("readings.csv", readings);
    folder.write("prices.csv", prices);
    folder.write("links.csv",
                 "source,target,weight,type,lanes\na,b,0.5,road,2\nb,c,1,rail,1\nc,a,2,road,3\n");
    folder.write("places.csv", "id,latitude,longitude\na,52.5,13.4\nb,52.6,13.3\nc,52.4,13.5\n");
    folder.write("sites.csv", "id,height,kind\na,3,town\nb,5,field\nc,8,town\n");
    folder.write("visits.csv",
                 "walk,time,node,x\nu,0,a,1\nu,0,b,2\nu,1,b,3\nv,0,p,4\nv,1,p,5\nv,1,q,6\n");
    folder.write("meetings.csv", "sequence,time,source,target\nu,0,a,b\nv,1,q,p\n");
    // Few of its nodes are active at once, and its sums need float64.
    std::string payments = "source,target,weight,time\n";
    for (int day = 0; day < 20; ++day)
      payments +=
          fmt::format("{},{},{}.25,2024-06-{:02}\n", day % 10, 10 + day % 5, 1e9 + day, 1 + day);
    folder.write("payments.csv", payments);
    succeed("halograph prepare --events payments.csv --step 1d -o dataset-2-lists.h5");
    succeed(
        "halograph prepare --signals readings.csv --missing-value -1 --time-zone Europe/Berlin "
        "--edges links.csv --edge-features lanes --coordinates places.csv --node-features "
        "sites.csv --covariates prices.csv -o whole.h5 && "
        "halograph partition whole.h5 --shards 2 -o dataset-2.h5 && "
        "halograph prepare --signals visits.csv --sequence-column walk --node-column node "
        "--edges meetings.csv -o dataset-2-packed.h5");
  }

  [[nodiscard]] TrainOptions run_options() const {
    return {.model = {"dcrnn", 2, 1, {4, 2}, false, 1, {0.1, 0.9}},
            .epochs = 3,
            .job = {.launch = {.devices = "cpu"}, .batch_size = 2},
            .output = folder / "run-2.h5",
            .resume = true};
  }

  /// One more epoch of a program with checkpoints. Returns its test loss.
  [[nodiscard]] Values train_an_epoch(const std::string& output) const {
    const Dataset data = dataset();
    const auto epoch = [&](Context& ctx) {
      const Windows windows(ctx, data, {.window = 4, .horizon = 1, .batch_size = 8});
      const GConvGru cell(ctx, {.inputs = windows.inputs(), .hidden = 2});
      const Linear head(ctx, 2, windows.outputs());
      const Modules model{cell, head};
      Adam adam(model);
      const auto predict = [&](const Batch& batch) {
        return head(cell.unroll(batch.inputs).back());
      };
      const int done = load_checkpoint(folder / "checkpoint-2.h5", model, adam);
      for (const Batch& batch : windows.train(done))
        adam.step([&] { return masked_mae(predict(batch), batch.target()); });
      save_checkpoint(folder / output, model, adam, done + 1);
      return Outcome{{"loss", {windows.loss(Part::test, predict).value_or(NAN)}}};
    };
    return run(on(), epoch).at("loss");
  }

  [[nodiscard]] Forecaster stream() const {
    return Forecaster(load_model(folder / "model-2.h5"), {on().devices, Precision::fp32});
  }

  static void push(Forecaster& stream, std::int64_t time, double reading) {
    stream.set_covariates(time, {1});
    stream.push(time, {reading, reading == 11 ? NAN : 2 * reading, 3 * reading});
  }

  static std::vector<std::vector<Frame>> labelled() {
    return {{{.x = {0, 1}, .edge_index = {0, 1}, .y = {0}}},
            {{.x = {3, 2, 5}, .edge_index = {0, 1, 1, 2}, .y = {1}}}};
  }

  /// Of going on from each model, checkpoint and stream.
  Outcome results() {
    const auto scores =
        json("halograph evaluate model-2.h5 dataset-2.h5 --precision fp32" + devices({2, 1}));
    const Training resumed = halograph::train(dataset(), run_options());
    const std::vector<double> filled =
        impute(load_imputer(folder / "imputer-2.h5"), dataset(), {on()})
            .sequences.at(0)
            .readings.read_all<double>();
    Forecaster loaded = stream();
    loaded.load(folder / "stream-2.h5");
    push(loaded, loaded.next_time().value_or(0), 12);
    const std::vector<float> links = score_links(
        load_link_model(folder / "links-2.h5"), load_dataset(folder / "dataset-2-lists.h5"),
        {{NodeId{0}, NodeId{10}}, {NodeId{9}, NodeId{3}}}, {on()});
    return {
        {"links", {links.begin(), links.end()}},
        {"classifier",
         {evaluate(load_classifier(folder / "classifier-2.h5"), labelled(), {on()}).cross_entropy}},
        {"model",
         {scores["mae"], scores["quantiles"][0]["pinball"], scores["quantiles"][1]["pinball"]}},
        {"updates", {static_cast<double>(resumed.resumed_from)}},
        {"run", forecast(resumed.model, dataset(), {2}, {on()})
                    .sequences.at(0)
                    .readings.read_all<double>()},
        {"imputer", {filled.at(9 * 3 + 2)}},
        {"checkpoint", train_an_epoch("next.h5")},
        {"stream", loaded.forecast().values}};
  }
};
HALOGRAPH_TEST_ON(Version2, "cpu", "gpu");

TEST_P(Version2, DatasetsHoldWhatTheirTablesGive) {
  write_datasets();
  for (const std::string name : {"dataset-2.h5", "dataset-2-packed.h5", "dataset-2-lists.h5"}) {
    const Folder kept;
    const Dataset old = load_dataset(sample(kept, name));
    const Dataset fresh = load_dataset(folder / name);
    EXPECT_EQ(old.cadence.zone, fresh.cadence.zone);
    EXPECT_EQ(old.edge_types, fresh.edge_types);
    ASSERT_EQ(old.sequences.size(), fresh.sequences.size());
    for (std::size_t i = 0; i < old.sequences.size(); ++i) {
      const auto text_of = [i](const Dataset& data) {
        const Sequence& part = data.sequences[i];
        return nlohmann::json{part.name,          part.node_ids,   part.start,
                              part.node_features, part.covariates, part.readings.read_all<double>()}
            .dump();
      };
      EXPECT_TRUE(old.sequences[i].graphs.all() == fresh.sequences[i].graphs.all()) << name;
      EXPECT_EQ(text_of(old), text_of(fresh));
    }
  }
  const Readings lists = load_dataset(sample(folder, "dataset-2-lists.h5")).sequences[0].readings;
  EXPECT_TRUE(lists.sparse() && lists.holds_doubles());
  sample(folder, "dataset-2.h5");
  EXPECT_TRUE(
      mentions(succeed("halograph inspect dataset-2.h5"),
               {"rail", "lanes", "longitude", "2 shards", "kind", "price", "215 observed"}));
}

TEST_P(Version2, ModelsCheckpointsAndStreamsGiveWhatTheyGave) {
  for (const char* name : samples) sample(folder, name);
  EXPECT_TRUE(agree(results(), nlohmann::json::parse(read_file(folder / "results-2.json")), 1e-4));
}

// tests/samples/README.md says when and how to run it.
TEST_P(Version2, DISABLED_WriteTheSamples) {
  write_datasets();
  succeed(
      "halograph train dataset-2.h5 --hidden 2 --hops 1 --members 1 --window 4 --horizon 2 "
      "--quantiles 0.1,0.9 --epochs 2 --devices cpu -o model-2.h5 && "
      "halograph train dataset-2.h5 --task impute --hidden 2 --hops 1 --layers 1 --window 4 "
      "--epochs 1 --devices cpu -o imputer-2.h5");
  std::ignore =
      train_links(load_dataset(folder / "dataset-2-lists.h5"),
                  {{.hidden = 2}, {.epochs = 2, .output = folder / "links-2.h5"}, {on()}});
  std::ignore = train_classifier(
      labelled(), {},
      {{.inputs = 1, .hidden = 2}, {.epochs = 2, .output = folder / "classifier-2.h5"}, {on()}});
  // Round weights pack into a fraction of the space.
  TrainedModel model = load_model(folder / "model-2.h5");
  for (Weight& weight : model.weights) {
    for (float& value : weight.values) value = std::round(32 * value) / 32;
    // The average is exact on these readings, and would leave the network no say.
    if (weight.name == "shares") std::ranges::fill(weight.values, 0.125F);
  }
  save_model(model, folder / "model-2.h5");
  TrainOptions stopping = run_options();
  int asked = 0;
  stopping.checkpoint_every = {};
  stopping.stop = [&] { return ++asked >= 4; };
  ASSERT_TRUE(refuses([&] { std::ignore = halograph::train(dataset(), stopping); }, {"stopped"}));
  std::ignore = train_an_epoch("checkpoint-2.h5");
  Forecaster fed = stream();
  const Dataset data = dataset();
  for (int step = 0; step < 60; ++step)
    push(fed, data.cadence.advance(data.sequences[0].start, step), 10 + step % 6);
  fed.save(folder / "stream-2.h5");

  // Resuming removes the run's checkpoint.
  succeed("cp run-2.h5.checkpoint kept");
  const Outcome found = results();
  ASSERT_TRUE(all_finite(found));
  succeed("mv kept run-2.h5.checkpoint");
  folder.write("results-2.json", nlohmann::json(found).dump());
  for (const char* name : samples)
    succeed(fmt::format("xz -9e < {0} > '{1}/../samples/{0}.xz'", name, HALOGRAPH_INPUTS));
}

}  // namespace
}  // namespace halograph::test
