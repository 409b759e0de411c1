#include "cells/crossing.hpp"

#include <halograph/core/borrow.hpp>
#include <halograph/core/op.hpp>

namespace halograph::python {
namespace {

/// Replaces each tensor by one in the pool, whose elements are not set.
std::vector<Tensor> stand_in_for(std::vector<Tensor>& tensors) {
  std::vector<Tensor> given = tensors;
  for (Tensor& tensor : tensors) {
    if (tensor.defined())
      tensor = Tensor::empty(tensor.context(), tensor.shape(), Sharding::whole());
  }
  return given;
}

/// Puts copies into few launches.
class Copier {
 public:
  explicit Copier(Context& ctx) : ctx_(ctx) {}

  void add(const std::vector<Tensor>& from, const std::vector<Tensor>& to) {
    for (std::size_t i = 0; i < from.size(); ++i) {
      if (!from[i].defined()) continue;
      if (!from[i].is_contiguous() || !to[i].is_contiguous()) {
        copy_into(from[i], to[i]);
        continue;
      }
      if (copies_.count == kernels::Copies::most) flush();
      copies_.add(from[i].view().flat(), {to[i].view().flat()});
    }
  }
  void flush() {
    if (copies_.count > 0) ctx_.run(std::exchange(copies_, {}));
  }

 private:
  Context& ctx_;
  kernels::Copies copies_;
};

}  // namespace

std::vector<Tensor> borrow_all(Context& ctx, const Foreign& tensors) {
  std::vector<Tensor> views;
  views.reserve(tensors.size());
  for (const DLManagedTensor* tensor : tensors)
    views.push_back(tensor != nullptr ? borrow(ctx, *tensor) : Tensor());
  return views;
}

bool is_small(const Tensor& tensor) {
  const Context& ctx = tensor.context();
  // A CPU that uses tiles stands in for a GPU.
  return (ctx.device().is_gpu() || ctx.uses_tiles()) && tensor.size() <= 1 << 18;
}

void cross(Context& ctx, bool small, const std::vector<std::vector<Tensor>*>& read,
           std::vector<Tensor>& written, const std::function<void()>& work) {
  if (!small) return work();
  Copier copier(ctx);
  for (std::vector<Tensor>* tensors : read) {
    const std::vector<Tensor> given = stand_in_for(*tensors);
    copier.add(given, *tensors);
  }
  copier.flush();
  const std::vector<Tensor> places = stand_in_for(written);
  ctx.step(work);
  copier.add(written, places);
  copier.flush();
}

}  // namespace halograph::python
