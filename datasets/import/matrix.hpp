#pragma once

#include "import/edge_list.hpp"

namespace halograph {

/// A square matrix whose row is the source.
struct Matrix {
  EdgeList list;  ///< Its ids are the labels, or else the rows' numbers.
  bool labelled = false;
};

/// Collects a matrix's cells, of which those that mean no link cost no memory.
class MatrixCells {
 public:
  /// Throws if a dense matrix of that size is over the limit.
  MatrixCells(std::filesystem::path path, std::int64_t nodes, Measure measure,
              const Sources& sources);

  /// Returns whether it was kept.
  bool add(std::int64_t row, std::int64_t column, double value, std::int64_t line);
  /// Drops row 0, which has turned out to be a header, and moves the others up.
  void drop_first_row();
  /// Throws if it was given as weights, but has the look of distances.
  [[nodiscard]] Matrix finish(std::vector<std::string> ids, bool labelled, Notes& notes);

 private:
  void settle_zero_distances(Notes& notes);
  void check_not_distances(Notes& notes) const;

  EdgeList list_;
  std::int64_t nodes_;
  Measure measure_;
  const Sources& sources_;
  std::vector<EdgeList::Entry> zeros_;  ///< The first of them, which may be real distances.
  std::int64_t zero_count_ = 0;
};

Matrix read_npy_matrix(Input& input, Measure measure, const Sources& sources, Notes& notes);
Matrix read_text_matrix(Table& table, Measure measure, const Sources& sources, Notes& notes);
Matrix read_scipy_matrix(const std::filesystem::path& path, Measure measure,
                         const Sources& sources);
Matrix read_matrix_market(Input input, Measure measure, const Sources& sources, Notes& notes);

/// Tells a matrix of distances from a list of them.
bool looks_like_matrix(const Table& table);

}  // namespace halograph
