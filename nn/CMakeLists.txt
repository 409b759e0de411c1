halograph_library(nn
  SOURCES
    agcrn.cpp attention.cpp cell.cpp convolutions.cpp dense_graph.cpp
    dropout.cpp dygr_encoder.cpp embeddings.cpp
    encoder_decoder.cpp evolve_gcn.cpp filter.cpp filter_cell.cpp fused_cell.cpp fused_gru.cpp
    fused_lstm.cpp gates.cpp graph_gru.cpp graph_lstm.cpp input_terms.cpp linear.cpp losses.cpp
    lrgcn.cpp module.cpp mpnn_lstm.cpp norms.cpp optimisers.cpp plain_gru.cpp steps.cpp tgcn.cpp
  USES parallel)
