find_package(Eigen3 REQUIRED NO_MODULE)
find_package(nlohmann_json REQUIRED)

halograph_library(forecast
  SOURCES
    baselines.cpp batch.cpp channels.cpp checkpoint.cpp conform.cpp device_series.cpp intervals.cpp
    job.cpp local_series.cpp memory_model.cpp metrics.cpp model_file.cpp node_tally.cpp plans.cpp
    predict.cpp recipe.cpp rollout.cpp run_facts.cpp run_files.cpp sequence_loader.cpp train.cpp
    trainer.cpp training_state.cpp unions.cpp weights.cpp windows.cpp windows_forecast.cpp
    windows_score.cpp
    models/cell_network.cpp models/default_network.cpp models/models.cpp
    pytorch/pgt_names.cpp pytorch/pgt_weights.cpp pytorch/safetensors.cpp
    report/chart.cpp report/html.cpp report/node_sections.cpp report/page.cpp report/site_map.cpp
    stream/engine.cpp stream/forecaster.cpp stream/recent.cpp
  USES nn datasets
  PRIVATE Eigen3::Eigen nlohmann_json::nlohmann_json)
