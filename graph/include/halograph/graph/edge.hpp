#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <span>
#include <vector>

#include <halograph/graph/ids.hpp>

namespace HALOGRAPH_PUBLIC halograph {

/// Carries a message from `source` to `target`.
struct Edge {
  NodeId source{};
  NodeId target{};
  double weight = 1;
  std::int32_t type = 0;  ///< Its relation, counted from 0.

  bool operator==(const Edge&) const = default;
};

/// A snapshot's edges, which read like a constant `std::vector<Edge>` and convert to one. It is a
/// view: the snapshot stores the ends, and weights and types only where they are not the default.
class EdgeView {
 public:
  class Iterator {
   public:
    using iterator_category = std::random_access_iterator_tag;
    using value_type = Edge;
    using difference_type = std::ptrdiff_t;
    using reference = Edge;
    struct pointer {
      Edge edge;
      const Edge* operator->() const { return &edge; }
    };

    Iterator() = default;
    Iterator(const EdgeView* list, difference_type index) : list_(list), index_(index) {}

    Edge operator*() const { return (*list_)[index_]; }
    pointer operator->() const { return {**this}; }
    Edge operator[](difference_type count) const { return *(*this + count); }
    Iterator& operator+=(difference_type count) { return *this = *this + count; }
    Iterator& operator-=(difference_type count) { return *this += -count; }
    Iterator& operator++() { return *this += 1; }
    Iterator& operator--() { return *this -= 1; }
    Iterator operator++(int) { return ++*this - 1; }
    Iterator operator--(int) { return --*this + 1; }
    Iterator operator+(difference_type count) const { return {list_, index_ + count}; }
    Iterator operator-(difference_type count) const { return *this + -count; }
    friend Iterator operator+(difference_type count, const Iterator& at) { return at + count; }
    difference_type operator-(const Iterator& other) const { return index_ - other.index_; }
    bool operator==(const Iterator& other) const { return index_ == other.index_; }
    auto operator<=>(const Iterator& other) const { return index_ <=> other.index_; }

   private:
    const EdgeView* list_ = nullptr;
    difference_type index_ = 0;
  };
  using value_type = Edge;
  using const_iterator = Iterator;

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  [[nodiscard]] Edge operator[](std::size_t index) const {
    return {sources_[index], targets_[index], weight(index), type(index)};
  }
  /// Throws if there is no such edge.
  [[nodiscard]] Edge at(std::size_t index) const;
  [[nodiscard]] Edge front() const { return at(0); }
  [[nodiscard]] Edge back() const { return at(size_ - 1); }
  [[nodiscard]] Iterator begin() const { return {this, 0}; }
  [[nodiscard]] Iterator end() const { return {this, static_cast<std::ptrdiff_t>(size_)}; }
  [[nodiscard]] auto rbegin() const { return std::reverse_iterator(end()); }
  [[nodiscard]] auto rend() const { return std::reverse_iterator(begin()); }
  operator std::vector<Edge>() const { return {begin(), end()}; }

  [[nodiscard]] std::span<const NodeId> sources() const { return {sources_, size_}; }
  [[nodiscard]] std::span<const NodeId> targets() const { return {targets_, size_}; }
  /// Whether any weight is not 1.
  [[nodiscard]] bool weighted() const { return floats_ != nullptr || doubles_ != nullptr; }
  [[nodiscard]] double weight(std::size_t index) const {
    if (floats_ != nullptr) return floats_[index];
    return doubles_ != nullptr ? doubles_[index] : 1;
  }
  [[nodiscard]] std::int32_t type(std::size_t index) const {
    return types_ != nullptr ? types_[index] : 0;
  }

  bool operator==(const EdgeView& other) const;
  bool operator==(const std::vector<Edge>& other) const;

 private:
  friend class SnapshotBuilder;

  std::size_t size_ = 0;
  const NodeId* sources_ = nullptr;
  const NodeId* targets_ = nullptr;
  const float* floats_ = nullptr;  ///< The weights, if floats hold them exactly.
  const double* doubles_ = nullptr;
  const std::int32_t* types_ = nullptr;
};

}  // namespace halograph
