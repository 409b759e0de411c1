#include <fmt/format.h>

#include <halograph/parallel/doctor.hpp>

#include "commands.hpp"
#include "terminal.hpp"
#include "trial.hpp"

namespace halograph::cli {

namespace {

void examine() {
  const Diagnosis found = diagnose();
  say("CUDA driver   {}\nCUDA runtime  {}\n", format_cuda_version(found.cuda.driver),
      format_cuda_version(found.cuda.runtime));
  for (const auto& [name, library] :
       {std::pair("cuBLASLt", found.cublas), {"NCCL", found.nccl}, {"MPI", found.mpi}})
    say("{:14}{}\n", name, library.version.empty() ? "none" : library.version);
  say("GPUs          {}\n", found.visible.count);
  for (std::size_t gpu = 0; gpu < found.gpus.size(); ++gpu) {
    const GpuFacts& facts = found.gpus[gpu];
    say("cuda:{}        {}, compute capability {}.{}, {} of {} free\n", gpu, facts.name,
        facts.capability / 10, facts.capability % 10, format_bytes(facts.free_bytes),
        format_bytes(facts.total_bytes));
  }
  for (const auto& [from, to, check] : found.copies) {
    say("Copy from cuda:{} to cuda:{}: checksum {}, {:.0f} GB/s{}\n", from, to,
        check.intact ? "right" : "WRONG", check.bytes_a_second / 1e9,
        check.direct ? "" : " through the host");
  }
  std::string faults;
  for (const auto& [fault, text] : advise(found)) {
    if (fault) {
      faults += (faults.empty() ? "" : "\n") + text;
    } else {
      say("{}\n", text);
    }
  }
  std::fflush(stdout);
  if (!faults.empty()) throw Error(faults);
}

}  // namespace

void run_doctor(const Arguments& arguments) {
  if (is_main_process()) examine();
  if (arguments.try_grids) try_grids(arguments.job.launch);
  if (is_main_process()) say("No fault found.\n");
}

}  // namespace halograph::cli
