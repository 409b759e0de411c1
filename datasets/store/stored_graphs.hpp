#pragma once

#include <optional>

#include <halograph/datasets/snapshots.hpp>

#include "store/stored_array.hpp"

/// Snapshots that lie one after another in the arrays of a group.
namespace halograph {

/// The same, and given in the same order.
[[nodiscard]] bool stored_alike(const Snapshot& a, const Snapshot& b);

class GraphReader;

class GraphWriter {
 public:
  GraphWriter(Hdf5File& file, const std::string& group);

  void add(const Snapshot& graph);
  /// A snapshot of another file, a block at a time.
  void add(const GraphReader& reader, std::size_t index);
  void finish();

 private:
  /// An array that is left out if it would hold only its usual value.
  template <class T>
  class OptionalArray {
   public:
    OptionalArray(Hdf5File& file, std::string name, T usual)
        : array_(file, std::move(name)), usual_(usual) {}
    void append(std::span<const T> values);
    void finish();

   private:
    ArrayWriter<T> array_;
    T usual_;
    std::int64_t skipped_ = 0;
    bool needed_ = false;
  };

  ArrayWriter<std::int32_t> sizes_;
  ArrayWriter<std::int32_t> sources_;
  ArrayWriter<std::int32_t> targets_;
  OptionalArray<double> weights_;
  OptionalArray<std::int32_t> types_;
  ArrayWriter<float> features_;
  ArrayWriter<std::int32_t> present_;
  std::optional<Snapshot> last_;
};

/// Holds each snapshot's size and place, and reads the rest when asked.
class GraphReader final : public Snapshots::Source {
 public:
  GraphReader(const Hdf5File& file, const std::string& group);

  [[nodiscard]] std::size_t count() const { return places_.size(); }
  [[nodiscard]] SnapshotSize size_of(std::size_t index) const override {
    return places_[index].size;
  }
  [[nodiscard]] Snapshot read(std::size_t index) const override;

 private:
  friend class GraphWriter;
  struct Place {
    SnapshotSize size;
    std::int64_t first_edge = 0;
    std::int64_t first_feature = 0;
    std::int64_t first_present = 0;
  };

  Hdf5File file_;
  ArrayReader<std::int32_t> sources_;
  ArrayReader<std::int32_t> targets_;
  ArrayReader<double> weights_;
  ArrayReader<std::int32_t> types_;
  ArrayReader<float> features_;
  ArrayReader<std::int32_t> present_;
  std::vector<Place> places_;
};

}  // namespace halograph
