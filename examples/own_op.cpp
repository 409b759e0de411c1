// An op of your own: a CPU body, a CUDA kernel and a gradient. It is the Snake activation,
// y = x + sin(a x)^2 / a. Built without nvcc it has no CUDA kernel, and still runs on a GPU.
//
//     own_op [DEVICES [SHARDS]]        own_op cuda:0,cuda:1 2

#include <cmath>
#include <iostream>

#include <halograph/halograph.hpp>

using namespace halograph;

void snake_on_cpu(const KernelCall& call) {
  const std::span x = call.inputs[0].as<const float>();
  const std::span y = call.output.as<float>();
  const auto a = static_cast<float>(call.numbers[0]);
  for (std::size_t i = 0; i < y.size(); ++i) y[i] = x[i] + std::pow(std::sin(a * x[i]), 2.F) / a;
}

#ifdef __CUDACC__
__global__ void snake_kernel(const float* x, float* y, std::size_t count, float a) {
  const std::size_t i = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < count) y[i] = x[i] + sinf(a * x[i]) * sinf(a * x[i]) / a;
}

void snake_on_gpu(const KernelCall& call) {
  const std::span y = call.output.as<float>();
  snake_kernel<<<(y.size() + 255) / 256, 256, 0, static_cast<cudaStream_t>(call.stream)>>>(
      call.inputs[0].as<const float>().data(), y.data(), y.size(), call.numbers[0]);
  if (const cudaError_t status = cudaGetLastError()) throw Error(cudaGetErrorString(status));
}
#else
constexpr auto snake_on_gpu = nullptr;
#endif

Tensor snake(const Tensor& x, double a) {
  const Tensor y = run_kernel({"snake", snake_on_cpu, snake_on_gpu}, {x}, x.shape(), {a});
  return custom_gradient(
      y, {x}, [=](const Tensor& upstream) { return std::vector{upstream * (1 + sin(2 * a * x))}; });
}

int main(int count, char** words) try {
  const Dataset dataset = simulate_traffic({.side = 3, .days = 4});
  const LaunchOptions options{.devices = count > 1 ? words[1] : "auto",
                              .shards = count > 2 ? std::stoi(words[2]) : 0,
                              .precision = Precision::fp32};
  launch(options, [&](Context& ctx) {
    Windows windows(ctx, dataset, {.window = 4, .horizon = 2, .batch_size = 16});
    const Linear inner(ctx, 4 * windows.inputs(), 16);
    const Linear head(ctx, 16, windows.outputs());
    const auto model = [&](const Batch& batch) {
      // From [steps, nodes, batch, channels] to [nodes, batch, steps * channels].
      const Tensor x = flatten(permute(batch.inputs.all(), {1, 2, 0, 3}), 2);
      return head(snake(inner(x), 2));
    };

    Adam adam({inner, head}, {.learning_rate = 0.01});
    for (int epoch = 0; epoch < 3; ++epoch) {
      for (const Batch& batch : windows.train()) {
        adam.step([&] { return masked_mse(model(batch), batch.target()); });
      }
    }
    const double error = windows.evaluate(Part::test, model).model.overall().mae().value();
    if (!ctx.is_main()) return;
    std::cout << "test MAE " << error << '\n' << ctx.step_counts().replayed << " steps replayed\n";
  });
} catch (const std::exception& failure) {
  std::cerr << failure.what() << '\n';
  return 1;
}
