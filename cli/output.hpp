#pragma once

#include <halograph/graph/shard.hpp>
#include <halograph/tasks/forecast/metrics.hpp>
#include <halograph/tasks/forecast/train.hpp>
#include <halograph/tasks/impute/impute.hpp>

/// Each result, on standard output, for people and as JSON.
namespace halograph::cli {

void print_text(const Dataset& dataset, const DatasetSummary& summary);
void print_text(const Dataset& dataset);
void print_json(const Dataset& dataset);

void print_text(const TrainedModel& model);
void print_json(const TrainedModel& model);

/// Of a model for another task than forecasting.
void print_text(const TrainedWeights& trained);
void print_json(const TrainedWeights& trained);

void print_text(const std::vector<ShardSize>& shards);
void print_json(const std::vector<ShardSize>& shards);

void print_text(const Training& training);
void print_json(const Training& training);

void print_text(const Evaluation& evaluation);
void print_json(const Evaluation& evaluation);

void print_text(const ImputerTraining& training);
void print_json(const ImputerTraining& training);

void print_text(const std::vector<GapScores>& scores);
void print_json(const std::vector<GapScores>& scores);

template <class Result>
void print(const Result& result, bool json) {
  json ? print_json(result) : print_text(result);
}

}  // namespace halograph::cli
