#include <halograph/datasets/dataset_file.hpp>
#include <halograph/tasks/forecast/predict.hpp>

#include "cli/program.hpp"

namespace halograph::test {
namespace {

class Reports : public Program {};
HALOGRAPH_TEST_ON(Reports, "cpu", "gpu");

TEST_P(Reports, NamesStayTextInThePageAndInASpreadsheet) {
  succeed("sed -i 's/r0c0/<script>/; s/r0c1/=1+1/; s/r0c2/-5/' speeds.csv streets.csv");
  succeed(
      "(echo id,x,y; head -n 1 speeds.csv | tr , '\\n' | tail -n +2 | awk '{print $0 \",\" NR % 3 "
      "\",\" NR}') > places.csv");
  succeed(
      "halograph prepare --signals speeds.csv --edges streets.csv --coordinates places.csv -o "
      "data.h5");
  succeed(train + "--epochs 2 -o model.h5" + devices());
  succeed("halograph evaluate model.h5 speeds.csv --report report.html" + devices());
  const std::string page = read_file(folder / "report.html");
  EXPECT_TRUE(
      mentions(page, {"&#60;script&#62;", "=1+1", "Typical: ", "Worst: ", "Error by horizon",
                      "last value", "Error by epoch", "class=\"site\""}));
  for (const char* absent : {"<script", "href", "src=", "nan", "undefined"})
    EXPECT_EQ(page.find(absent), std::string::npos) << absent;
  EXPECT_TRUE(fails("halograph evaluate model.h5 data.h5 --report model.h5", {"also an input"}));

  succeed("halograph forecast model.h5 data.h5 -o next.csv" + devices());
  EXPECT_TRUE(mentions(read_file(folder / "next.csv"), {",'=1+1,", ",-5,", ",<script>,"}));
  succeed("halograph prepare --signals next.csv --node-column node --edges streets.csv -o next.h5");
}

TEST_P(Reports, DetailsAddUpToTheTotalsOnAnyGrid) {
  prepare();
  for (const std::string carry : {"", "--carry-state "}) {
    succeed(train + carry + "--epochs 1 -o model.h5" + devices());
    const TrainedModel model = load_model(folder / "model.h5");
    const Dataset dataset = load_dataset(folder / "data.h5");
    const auto details = [&](Grid grid) {
      const Evaluation evaluation =
          evaluate(model, dataset, {.launch = on(grid), .batch_size = 4}, Detail::by_node);
      Outcome outcome;
      double sum = 0;
      for (const NodeScore& score : evaluation.features.at(0).nodes) {
        sum += score.mae * static_cast<double>(score.count);
        outcome["nodes"].push_back(score.node);
      }
      EXPECT_TRUE(agree(Values{sum}, Values{evaluation.model.overall().absolute}));
      for (const Trace& trace : evaluation.features[0].traces) {
        outcome["nearest"].insert(outcome["nearest"].end(), trace.nearest.begin(),
                                  trace.nearest.end() - 2);
        outcome["furthest"].insert(outcome["furthest"].end(), trace.furthest.begin() + 2,
                                   trace.furthest.end());
      }
      return outcome;
    };
    EXPECT_TRUE(agree(details({2, 2}), details({1, 1})));
  }
}

TEST_P(Reports, ATraceIsWhatAForecastFromThatStepGives) {
  prepare();
  succeed(train + "--epochs 1 -o model.h5" + devices());
  const TrainedModel model = load_model(folder / "model.h5");
  Dataset dataset = load_dataset(folder / "data.h5");
  const Trace trace = evaluate(model, dataset, {on()}, Detail::by_node).features.at(0).traces.at(0);
  std::vector<float> past = dataset.sequences[0].readings.read_all();
  EXPECT_EQ(trace.truth[0], past[trace.first_step * 9 + trace.of.node]);
  past.resize(trace.first_step * 9);
  dataset.sequences[0].readings = Readings(trace.first_step, 9, 1, past);
  const std::vector<float> next =
      forecast(model, dataset, {}, {on()}).sequences[0].readings.read_all();
  EXPECT_TRUE(agree(Values{trace.nearest[0], trace.furthest[2]},
                    Values{next[trace.of.node], next[18 + trace.of.node]}));
}

}  // namespace
}  // namespace halograph::test
