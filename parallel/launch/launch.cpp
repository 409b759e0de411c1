#include <fmt/format.h>

#include <algorithm>
#include <array>

#include <halograph/core/gradient_watch.hpp>
#include <halograph/core/op.hpp>
#include <halograph/parallel/agreement.hpp>
#include <halograph/parallel/launch.hpp>

#include "launch/devices.hpp"
#include "launch/path_checks.hpp"
#include "launch/resources.hpp"
#include "launch/supervisor.hpp"
#include "launch/threads.hpp"
#include "transport/in_process.hpp"
#include "transport/mpi_team.hpp"
#include "transport/nccl.hpp"
#include "transport/thread_team.hpp"

namespace halograph {
namespace {

/// The number of threads and the memory limit may differ, since neither changes a result.
void require_same_options(const LaunchOptions& options) {
  constexpr std::array precisions = {"the default", "fp64", "fp32", "tf32", "bf16"};
  constexpr std::array kernels = {"automatic", "plain", "cusparse", "fused"};
  constexpr std::array recompute = {"done if needed", "never done", "always done"};
  require_same_in_all_processes(
      {{"the version of halograph", HALOGRAPH_VERSION},
       {"the seed", fmt::to_string(options.seed)},
       {"the precision", precisions.at(static_cast<int>(options.precision))},
       {"the number of shards",
        options.shards == 0 ? "the default" : fmt::to_string(options.shards)},
       {"the choice of kernels", kernels.at(static_cast<int>(options.kernels))},
       {"recomputation", recompute.at(static_cast<int>(options.recompute))},
       {"the capture of steps", options.capture ? "on" : "off"}},
      options.stall_deadline);
}

std::size_t usable_memory(const LaunchOptions& options, const std::vector<Device>& devices,
                          const Processes* processes) {
  const std::size_t free = memory_for_each(devices, processes);
  return options.memory_limit > 0 ? std::min(free, options.memory_limit) : free;
}

std::size_t least_over(Team& team, std::size_t mine) {
  const auto bytes = std::as_bytes(std::span(&mine, 1));
  std::size_t least = mine;
  for (const Bytes& theirs : team.all_gather({bytes.begin(), bytes.end()})) {
    std::memcpy(&mine, theirs.data(), sizeof mine);
    least = std::min(least, mine);
  }
  return least;
}

class Launch {
 public:
  Launch(const LaunchOptions& options, const std::function<void(Context&)>& body)
      : options_(options),
        body_(body),
        processes_(Processes::find()),
        choice_(choose_devices(options.devices, processes_)),
        local_ranks_(static_cast<int>(choice_.devices.size())),
        grid_(make_grid(processes_ != nullptr ? processes_->count : local_ranks_, options.shards)),
        memory_(usable_memory(options, choice_.devices, processes_)),
        meetings_(local_ranks_),
        threads_(local_ranks_) {}

  void run() {
    if (!choice_.note.empty() && is_main_process()) {
      fmt::print(stderr, "No GPU ({}): using the CPU.\n", choice_.note);
    }
    std::vector<Rank> ranks(local_ranks_);
    for (int i = 0; i < local_ranks_; ++i) {
      ranks[i].team = make_team(i);
      ranks[i].device = choice_.devices[i];
    }
    if (processes_ != nullptr) {
      agree_on_paths(*ranks[0].team, *processes_, ranks[0].device);
    } else {
      direct_ = choose_paths(choice_.devices, options_.stall_deadline);
    }
    Supervisor(ranks, options_.on_stuck).run([this](Rank& rank) { work(rank); });
  }

 private:
  std::unique_ptr<Team> make_team(int local_rank) {
    if (processes_ == nullptr) {
      return std::make_unique<ThreadTeam>(Team::Member{local_rank, grid_, options_.stall_deadline},
                                          meetings_);
    }
    return std::make_unique<MpiTeam>(Team::Member{processes_->rank, grid_, options_.stall_deadline},
                                     *processes_);
  }

  std::unique_ptr<Transport> make_transport(const Rank& rank, kernels::Backend& backend) {
    Team& team = *rank.team;
    if (direct_) return std::make_unique<InProcess>(team, backend, threads_);
    if (!rank.device.is_gpu()) return make_mpi_transport(dynamic_cast<MpiTeam&>(team), backend);
    return make_nccl_transport(team, backend, rank.calls, processes_ != nullptr);
  }

  /// Shards must take the same path through a cell, so unlike GPUs all take the plain one.
  [[nodiscard]] Kernels common_kernels(Team& team, Device device) const {
    const std::size_t own = device.is_gpu() ? inspect_gpu(device.gpu).capability : 0;
    const bool alike = least_over(team, own) == ~least_over(team, ~own);
    return alike || options_.kernels == Kernels::cusparse ? options_.kernels : Kernels::plain;
  }

  /// The host grants more memory than it has and then ends the process, so a CPU rank always has
  /// a limit.
  [[nodiscard]] std::size_t limit_on(Device device) const {
    return device.is_gpu() ? options_.memory_limit : std::max<std::size_t>(memory_, 1);
  }

  void work(Rank& rank) {
    Team& team = *rank.team;
    const Device device = rank.device;
    const int threads = choose_threads(options_.threads, local_ranks_,
                                       processes_ != nullptr ? processes_->local_count : 1);
    if (!device.is_gpu()) start_threads();
    const std::shared_ptr<kernels::Backend> backend =
        kernels::make_backend({.device = device,
                               .precision = options_.precision,
                               .kernels = common_kernels(team, device),
                               .cpu_threads = threads,
                               .binds_thread = true,
                               .shares_gpu = std::ranges::count(choice_.devices, device) > 1,
                               .calls = rank.calls});
    const std::size_t budget = least_over(team, memory_);
    std::unique_ptr<Transport> transport = make_transport(rank, *backend);
    Transport& link = *transport;
    rank.context = std::make_unique<Context>(
        backend, std::move(transport),
        Context::Settings{team.rank(), grid_, options_.seed, options_.capture, limit_on(device),
                          options_.recompute, budget});
    rank.transport = &link;
    Context& ctx = *rank.context;
    if (device.is_gpu() && (processes_ != nullptr || gpus_of(choice_.devices).size() > 1))
      prove_transport(ctx);
    body_(ctx);
    ctx.synchronize();
    link.leave();
    require_every_gradient(ctx);
  }

  const LaunchOptions& options_;
  const std::function<void(Context&)>& body_;
  Processes* processes_;
  DeviceChoice choice_;
  int local_ranks_;
  Grid grid_;
  std::size_t memory_;
  ThreadTeam::Shared meetings_;
  bool direct_ = false;  ///< The ranks are threads that write to each other's memory.
  std::vector<InProcess*> threads_;
};

}  // namespace

Grid make_grid(int ranks, int shards) {
  if (shards == 0) return {ranks, 1};
  if (shards < 0 || ranks % shards != 0) {
    const char* cure = process_count() > 1
                           ? "each process is one rank, so start another number, or change `shards`"
                           : "list one device for each rank (a device may repeat, as in "
                             "cuda:0,cuda:0 or cpu,cpu)";
    throw Error(fmt::format("{} shards do not divide {} rank{}: {}", shards, ranks,
                            ranks == 1 ? "" : "s", cure));
  }
  return {shards, ranks / shards};
}

void launch(const LaunchOptions& options, const std::function<void(Context&)>& body) {
  require_same_options(options);
  Launch(options, body).run();
}

Resources survey(const LaunchOptions& options) {
  require_same_options(options);
  Processes* processes = Processes::find();
  const std::vector<Device> devices = choose_devices(options.devices, processes).devices;
  const std::size_t memory = usable_memory(options, devices, processes);
  if (processes == nullptr) return resources_of(options, devices, nullptr, memory, std::identity());
  MpiTeam team({processes->rank, {processes->count, 1}, options.stall_deadline}, *processes);
  return resources_of(options, devices, processes, memory,
                      [&](std::size_t mine) { return least_over(team, mine); });
}

bool is_main_process() {
  // Processes that cannot be connected each speak for themselves.
  const Processes* processes = Processes::find_if_connected();
  return processes == nullptr || processes->rank == 0;
}

}  // namespace halograph
