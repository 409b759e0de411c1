#pragma once

#include <halograph/graph/shard.hpp>
#include <halograph/tasks/forecast/metrics.hpp>
#include <halograph/tasks/forecast/train.hpp>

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

template <class Result>
void print(const Result& result, bool json) {
  json ? print_json(result) : print_text(result);
}

}  // namespace halograph::cli
