#pragma once

/// Everything that a training program needs.

#include <halograph/core/autograd.hpp>
#include <halograph/core/ops.hpp>
#include <halograph/datasets/dataset_file.hpp>
#include <halograph/datasets/prepare.hpp>
#include <halograph/datasets/simulate.hpp>
#include <halograph/forecast/predict.hpp>
#include <halograph/forecast/report.hpp>
#include <halograph/forecast/sequence_loader.hpp>
#include <halograph/forecast/train.hpp>
#include <halograph/forecast/windows.hpp>
#include <halograph/nn/activations.hpp>
#include <halograph/nn/adam.hpp>
#include <halograph/nn/convolutions.hpp>
#include <halograph/nn/dropout.hpp>
#include <halograph/nn/graph_gru.hpp>
#include <halograph/nn/linear.hpp>
#include <halograph/nn/losses.hpp>
#include <halograph/parallel/halo_exchange.hpp>
#include <halograph/parallel/launch.hpp>
