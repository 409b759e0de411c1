#include "cli/program.hpp"

namespace halograph::test {
namespace {

class UnderMpirun : public Program {
 protected:
  static std::string launcher(int count) { return mpirun(count, GetParam() == "gpu"); }
  static std::string kind() { return GetParam() == "gpu" ? " --devices auto" : " --devices cpu"; }
};
HALOGRAPH_TEST_ON(UnderMpirun, "cpu", "gpu");

TEST_P(UnderMpirun, FourProcessesTrainAsOneDoes) {
  prepare();
  const std::string common =
      train + "--members 1 --hops 1 --epochs 1 --batch-size 16 --precision fp32 ";
  succeed(common + "-o one.h5" + devices());
  EXPECT_EQ(json(launcher(4) + common + "--shards 2 -o four.h5" + kind())["ranks"].size(), 4);
  const double one = json("halograph evaluate one.h5 data.h5 --precision fp32" + devices())["mae"];
  const double four =
      json(launcher(2) + "halograph evaluate four.h5 data.h5 --precision fp32 --shards 2" +
           kind())["mae"];
  EXPECT_TRUE(agree(Values{four}, Values{one}));
}

TEST_P(UnderMpirun, AFaultInOneProcessAloneEndsAllWithItsCause) {
  prepare();
  succeed("cp data.h5 data0.h5");
  const Exit exit =
      shell(folder, "timeout 60 " + launcher(2) +
                        "sh -c 'exec halograph train data$OMPI_COMM_WORLD_RANK.h5 -o model.h5" +
                        kind() + "'");
  EXPECT_EQ(exit.status, 1);
  EXPECT_TRUE(mentions(exit.err, {"data1.h5"}));
}

TEST_P(UnderMpirun, AFaultInEveryProcessIsToldOnce) {
  const Exit exit = shell(folder, launcher(3) + "halograph train gone.h5 -o model.h5");
  EXPECT_EQ(exit.status, 1);
  EXPECT_TRUE(mentions(exit.err, {"gone.h5"}));
  EXPECT_EQ(exit.err.find("gone.h5"), exit.err.rfind("gone.h5")) << exit.err;
}

TEST_P(UnderMpirun, TheDemoIsRefused) {
  const Exit exit = shell(folder, "timeout 60 " + launcher(2) + "halograph demo");
  EXPECT_EQ(exit.status, 1);
  EXPECT_TRUE(mentions(exit.err, {"without mpirun"}));
}

TEST_P(UnderMpirun, ProcessesWithDifferentJobsAreRefusedAtTheStart) {
  prepare();
  succeed(
      "head -n 81 speeds.csv > short.csv && "
      "halograph prepare --signals short.csv --edges streets.csv -o short.h5");
  succeed(
      "sed '9s/,[^,]*$/,1/' speeds.csv | halograph prepare --signals /dev/stdin --edges "
      "streets.csv -o other.h5");
  succeed("halograph partition data.h5 --shards 2 -o parts.h5");
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"data.h5 --seed 3", "the seed is 0 on rank 0, but 3 on rank 1"},
      {"data.h5 --precision bf16 --shards 2", "bf16 on rank 1; the number of shards"},
      {"other.h5", "the checksum of the data's readings"},
      {"parts.h5", "stored partition is none on rank 0, but 2 shards"},
      {"short.h5", "number of steps is 96 on rank 0, but 80 on rank 1"}};
  for (const auto& [second, difference] : cases) {
    folder.write("job.sh", "set -- data.h5\n[ $OMPI_COMM_WORLD_RANK = 0 ] || set -- " + second +
                               "\nexec halograph train \"$@\" -o model.h5" + kind() + "\n");
    const Exit exit = shell(folder, "timeout 60 " + launcher(2) + "sh job.sh");
    EXPECT_EQ(exit.status, 1);
    EXPECT_TRUE(mentions(exit.err, {difference}));
    EXPECT_FALSE(mentions(exit.err, {"epoch"}));
  }
}

TEST_P(UnderMpirun, AKilledProcessEndsAll) {
  prepare();
  // Each process notes its id. Once an epoch is over, the second is killed.
  folder.write(
      "job.sh",
      "echo $$ > pid$OMPI_COMM_WORLD_RANK\nexec " + train +
          "--model dcrnn --hops 1 --batch-size 64 --epochs 1000000 --shards 2 -o model.h5" +
          kind() + "\n");
  const Exit exit =
      shell(folder, "timeout 60 " + launcher(2) + "sh job.sh 2> log & " +
                        "timeout 50 sh -c 'until grep -q epoch log; do sleep 0.1; done'; "
                        "kill -KILL $(cat pid1); wait $!");
  EXPECT_EQ(exit.status, 137);
  EXPECT_TRUE(mentions(read_file(folder / "log"), {"rank 1", "signal 9"}));
  EXPECT_FALSE(std::filesystem::exists(folder / "model.h5"));
}

}  // namespace
}  // namespace halograph::test
