#include "cli/program.hpp"

namespace halograph::test {
namespace {

/// CUDA's libraries, NCCL and MPI are loaded on demand.
class Libraries : public Program {
 protected:
  /// The start of a command for which none of them loads: it finds empty files in their place.
  std::string without() {
    for (const char* file : {"libcublasLt.so.12", "libcublasLt.so.13", "libcusparse.so.12",
                             "libnccl.so.2", "libmpi.so.12", "libmpi.so.40"})
      folder.write(file, "");
    return "env LD_LIBRARY_PATH=" + folder.path().string() + ":$LD_LIBRARY_PATH ";
  }

  static inline const std::string job = train + "--model dcrnn --epochs 1 -o model.h5 ";
};
HALOGRAPH_TEST_ON(Libraries, "cpu");

TEST_P(Libraries, NoneIsLoadedForWorkOnTheCpu) {
  succeed(
      "export LD_DEBUG=files LD_DEBUG_OUTPUT=loaded; "
      "halograph prepare --signals speeds.csv --edges streets.csv -o data.h5 && " +
      job + "--devices cpu");
  const std::string loaded = succeed("grep -h 'generating link map' loaded.*");
  EXPECT_TRUE(mentions(loaded, {"libhdf5"}));
  for (const char* name : {"libcuda", "libcublas", "libcusparse", "libnccl", "libmpi"})
    EXPECT_FALSE(mentions(loaded, {name})) << name;
}

TEST_P(Libraries, TheCurrentFolderIsNotSearched) {
  for (const char* file : {"libm.so.6", "libz.so.1", "libgomp.so.1"}) folder.write(file, "");
  succeed("halograph --version");
}

TEST_P(Libraries, AProcessAloneNeedsNone) {
  prepare();
  succeed(without() + job);
  succeed(mpirun(1, false) + without() + job);
  succeed("PMIX_RANK=0 SLURM_STEP_NUM_TASKS=1 " + without() + job);
  EXPECT_TRUE(mentions(shell(folder, without() + "halograph doctor").out,
                       {"cuBLASLt      none", "MPI           none", "cannot load", "libmpi.so"}));
}

TEST_P(Libraries, ProcessesThatCannotLoadMpiAreRefused) {
  prepare();
  const Exit exit = shell(folder, mpirun(2, false) + without() + job);
  EXPECT_EQ(exit.status, 1);
  EXPECT_TRUE(mentions(exit.err, {"cannot load", "libmpi.so"}));
  EXPECT_FALSE(std::filesystem::exists(folder / "model.h5"));
}

TEST_P(Libraries, ProcessesThatCannotLoadMpiStillTellWhatIsWrong) {
  const std::string start = "PMI_RANK=0 PMI_SIZE=2 " + without();
  EXPECT_TRUE(fails(start + "halograph train --epoks 3", {"no flag --epoks"}));
  const Exit doctor = shell(folder, start + "halograph doctor");
  EXPECT_EQ(doctor.status, 1);
  EXPECT_TRUE(mentions(doctor.out, {"MPI           none"}));
  EXPECT_TRUE(mentions(doctor.err, {"cannot work together", "libmpi.so"}));
}

TEST_P(Libraries, ProcessesOfAnotherMpisLauncherAreRefused) {
  prepare();
  // What MPICH's launcher tells a process.
  EXPECT_TRUE(fails("LSAN_OPTIONS=detect_leaks=0 PMI_RANK=1 PMI_SIZE=2 " + job,
                    {"2 processes", "whole job alone"}));
}

class GpuLibraries : public Libraries {};
HALOGRAPH_TEST_ON(GpuLibraries, "gpu");

TEST_P(GpuLibraries, TheOneThatIsMissingIsNamed) {
  prepare();
  EXPECT_TRUE(fails(without() + job + "--devices cuda:0", {"cuda:0", "cannot load cuBLASLt"}));
  const Exit automatic = shell(folder, without() + job);
  EXPECT_EQ(automatic.status, 0);
  EXPECT_TRUE(mentions(automatic.err, {"cannot load cuBLASLt", "using the CPU"}));
  const Exit doctor = shell(folder, without() + "halograph doctor");
  EXPECT_EQ(doctor.status, 1);
  EXPECT_TRUE(mentions(doctor.err, {"cannot load cuBLASLt"}));
}

}  // namespace
}  // namespace halograph::test
