halograph_library(forecast
  SOURCES
    baselines.cpp batch.cpp channels.cpp intervals.cpp recipe.cpp
    models/cell_network.cpp models/default_network.cpp models/models.cpp
    conform.cpp device_series.cpp job.cpp local_series.cpp memory_model.cpp metrics.cpp
    model_file.cpp plans.cpp predict.cpp sequence_loader.cpp train.cpp unions.cpp
    weights.cpp windows.cpp windows_forecast.cpp windows_score.cpp
    node_tally.cpp report/chart.cpp report/html.cpp report/node_sections.cpp report/page.cpp
    report/site_map.cpp
  USES nn datasets)
add_library(halograph::halograph ALIAS halograph_forecast)
