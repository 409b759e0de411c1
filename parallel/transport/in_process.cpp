#include <halograph/core/op.hpp>
#include <halograph/kernels/error.hpp>

#include "transport/transport.hpp"

namespace halograph {
namespace {

using kernels::Stream;

/// A transfer is two meetings. At the first, ranks show their buffers and an event that marks them
/// written; each then queues copies of what it needs. At the second they show an event that marks
/// those copies done, and wait for it on the device before they reuse their buffers.
class InProcess final : public Transport {
 public:
  InProcess(Team& team, kernels::Backend& backend)
      : Transport(team, backend), ready_(backend.make_event()), done_(backend.make_event()) {}
  ~InProcess() override { backend().release(operands_); }

  void begin_exchange(Group group, std::vector<Message> sends,
                      std::vector<Message> receives) override {
    ready_->record(Stream::compute);
    group_ = group;
    sends_ = std::move(sends);
    receives_ = std::move(receives);
  }

  void finish_exchange() override {
    const std::vector<Offer> offers = meet_for_exchange(group_, sends_, receives_, ready_.get());
    // Earlier work may still use the memory that the rows land in.
    backend().wait(Stream::transfer, *ready_);
    for (std::size_t i = 0; i < receives_.size(); ++i) {
      pull(receives_[i].data, offers[i], receives_[i].bytes, Stream::transfer);
    }
    await_readers(group_, Stream::transfer);
  }

  /// Every rank adds all operands in rank order, so all get the same bits.
  void all_reduce(kernels::View values) override {
    const std::size_t bytes = values.size() * values.element_bytes;
    const int ranks = team().grid().ranks();
    reserve(bytes * ranks);
    ready_->record(Stream::compute);
    const std::vector<Offer> offers = meet_for_sum(values, ready_.get());
    for (int rank = 0; rank < ranks; ++rank) {
      pull(operands_ + rank * bytes, offers[rank], bytes, Stream::compute);
    }
    await_readers(Group::world, Stream::compute);
    const kernels::View all{operands_, ranks, values.size(), values.size(), values.element_bytes};
    backend().run(kernels::ColumnSum{all, {values.flat()}});
  }

  [[nodiscard]] bool capturable() const override { return team().grid().ranks() == 1; }

 private:
  void pull(std::byte* to, const Offer& from, std::size_t bytes, Stream stream) {
    if (bytes == 0) return;
    backend().wait(stream, *from.ready);
    backend().copy(to, from.data, bytes, stream);
  }

  void await_readers(Group group, Stream stream) {
    done_->record(stream);
    for (const Offer& peer : acknowledge(group, done_.get())) {
      backend().wait(Stream::compute, *peer.ready);
    }
  }

  void reserve(std::size_t bytes) {
    if (bytes <= capacity_) return;
    backend().synchronize();
    backend().release(operands_);
    operands_ = backend().allocate(bytes);
    capacity_ = operands_ == nullptr ? 0 : bytes;
    if (operands_ == nullptr) throw Error("out of memory while summing over the ranks");
  }

  std::unique_ptr<kernels::Event> ready_;
  std::unique_ptr<kernels::Event> done_;
  Group group_ = Group::replica;
  std::vector<Message> sends_;
  std::vector<Message> receives_;
  std::byte* operands_ = nullptr;
  std::size_t capacity_ = 0;
};

}  // namespace

std::unique_ptr<Transport> make_in_process_transport(Team& team, kernels::Backend& backend) {
  return std::make_unique<InProcess>(team, backend);
}

}  // namespace halograph
