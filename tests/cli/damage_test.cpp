#include <fmt/format.h>
#include <fmt/ranges.h>

#include <halograph/halograph.hpp>

#include "cli/program.hpp"

// Files that were damaged, or edited with h5py.
namespace halograph::test {
namespace {

class StoredFiles : public Program {
 protected:
  void SetUp() override {
    if (shell(folder, "/usr/bin/python3 -c 'import h5py'").status != 0)
      GTEST_SKIP() << "needs python3-h5py";
    prepare();
    succeed(train + "--model dcrnn --epochs 1 -o model.h5" + devices());
  }

  /// Runs Python on `f`, which is bad.h5 as a copy of `name`.
  void edit(const std::string& name, const std::string& code) {
    folder.write("edit.py",
                 "import h5py\nf = h5py.File('bad.h5', 'r+')\n" + code + "\nf.close()\n");
    succeed(fmt::format("cp {} bad.h5 && /usr/bin/python3 edit.py", name));
  }

  /// What loading gives, as text.
  [[nodiscard]] std::string content(const std::string& name, bool model) const {
    const Dataset data = model ? load_model(folder / name).data : load_dataset(folder / name);
    const Sequence& series = data.sequences.at(0);
    std::string text = fmt::format("{} {} {} {} {}", data.features, data.cadence.describe(),
                                   data.independent, series.start, series.node_ids);
    for (const Edge& edge : series.graphs.at(0).edges())
      text += fmt::format(" {} {} {}", number(edge.source), number(edge.target), edge.weight);
    if (!model) return text + fmt::to_string(series.readings.read_all());
    const TrainedModel trained = load_model(folder / name);
    for (const Weight& weight : trained.weights)
      text += fmt::format("{}{}", weight.name, weight.values);
    return text + fmt::format("{} {} {} {}", trained.settings.size.window, trained.scaler.mean,
                              trained.scaler.scale, trained.run.facts);
  }
};
HALOGRAPH_TEST_ON(StoredFiles, "cpu");

TEST_P(StoredFiles, AFlippedBitOrACutIsRefusedByNameOrDoesNoHarm) {
  for (const bool model : {false, true}) {
    const std::string name = model ? "model.h5" : "data.h5";
    const std::string whole = read_file(folder / name);
    const std::string expected = content(name, model);
    std::size_t refused = 0;
    for (std::size_t place = 0; place < whole.size(); place += 37) {
      std::string bytes = whole;
      bytes[place] = static_cast<char>(bytes[place] ^ (1 << (place % 8)));
      folder.write("bad.h5", bytes);
      try {
        ASSERT_EQ(content("bad.h5", model), expected) << place;
      } catch (const Error& fault) {
        ASSERT_TRUE(mentions(fault.what(), {"bad.h5"})) << place;
        ++refused;
      }
      folder.write("bad.h5", whole.substr(0, place));
      ASSERT_TRUE(refuses([&] { std::ignore = content("bad.h5", model); }, {"bad.h5"})) << place;
    }
    EXPECT_GT(refused, whole.size() / 37 / 2);
    edit(name, "f.attrs['format_version'] = 99");
    EXPECT_TRUE(fails("halograph inspect bad.h5", {"bad.h5", "version 99", "upgrade"}));
  }
}

TEST_P(StoredFiles, SizesThatOverflowAreRefused) {
  const auto values_of_shape = [](const std::string& shape) {
    return "n = 'sequences/0/values'; del f[n]\n"
           "f.create_dataset(n, " +
           shape + ", 'f4', chunks=(1, 1, 1), maxshape=(None, None, None))";
  };
  for (const std::string& change :
       {values_of_shape("(2**61, 8, 1)"), values_of_shape("(2**60, 9, 16)"),
        values_of_shape("(2**61, 9, 0)"), std::string("f['time'].attrs['step'] = 2**62"),
        std::string("f['sequences/start'][0] = 2**63 - 2"),
        std::string("f['sequences/0/column_of_node'] = [-2**31] + [2**31 - 1] * 8"),
        std::string(
            "g = f.create_group('partition'); g['owner'] = [0] * 9; g['shards'] = [2**32 + 1]")}) {
    edit("data.h5", change);
    EXPECT_TRUE(fails("halograph inspect bad.h5", {"bad.h5", "damaged"})) << change;
  }
}

TEST_P(StoredFiles, AModelOfImpossibleSizeIsRefusedWithoutBeingMade) {
  for (const std::string name :
       {"'options'].attrs['layers'", "'options'].attrs['hidden'", "'settings'].attrs['members'"}) {
    edit("model.h5", "f[" + name + "] = 10**8");
    EXPECT_TRUE(fails("halograph evaluate bad.h5 data.h5" + devices(), {"bad.h5", "damaged"}))
        << name;
  }
}

TEST_P(StoredFiles, OursOpenWhileAnotherProgramHoldsThem) {
  const std::string expected = succeed("halograph inspect data.h5");
  EXPECT_EQ(succeed("HDF5_USE_FILE_LOCKING=TRUE flock data.h5 halograph inspect data.h5"),
            expected);
  // An HDF5 writer also marks the file as open.
  edit("data.h5", "import os; os.system('halograph inspect bad.h5 > seen')");
  EXPECT_EQ(read_file(folder / "seen"), expected);

  succeed("head -c 2000 model.h5 > half.h5.checkpoint");
  const std::string resume = train + "-o half.h5 --resume" + devices();
  EXPECT_TRUE(fails(resume, {"damaged", "Move it away"}));
  EXPECT_TRUE(fails("flock half.h5.checkpoint " + resume, {"holds its lock. Close it there\n"}));
  const std::string replace = "halograph partition data.h5 --shards 1 -o half.h5.checkpoint";
  EXPECT_TRUE(fails("flock half.h5.checkpoint " + replace, {"holds its lock", "not replaced"}));
  succeed(replace);
}

TEST_P(StoredFiles, NothingIsReadFromAnotherFile) {
  const std::string start = "n = 'sequences/0/values'; shape = f[n].shape; del f[n]\n";
  for (const std::string way :
       {"f[n] = h5py.ExternalLink('data.h5', n)",
        "del f['sequences']; f['away'] = h5py.ExternalLink('data.h5', '/'); f['sequences'] = "
        "h5py.SoftLink('/away/sequences')",
        "f.create_dataset(n, shape, 'f4', external=[('speeds.csv', 0, h5py.h5f.UNLIMITED)])",
        "v = h5py.VirtualLayout(shape, 'f4'); v[:] = h5py.VirtualSource('data.h5', n, shape); "
        "f.create_virtual_dataset(n, v)"}) {
    edit("data.h5", start + way);
    EXPECT_TRUE(fails("halograph inspect bad.h5", {"bad.h5", "another file"})) << way;
  }
}

TEST_P(StoredFiles, NoPluginIsLoaded) {
  edit("model.h5",
       "del f['scaler/mean']\n"
       "d = f.create_dataset('scaler/mean', (1,), 'f8', compression=32123, "
       "allow_unknown_filter=True)\n"
       "d.id.write_direct_chunk((0,), bytes(8))");
  // The dynamic loader logs each library that is opened.
  const std::string watched = "LD_DEBUG=files HDF5_PLUGIN_PATH=$PWD ";
  succeed(
      "cp -L $(ldd /bin/sh | awk '/libc.so/ {sub(/libc.so.*/, \"libm.so.6\", $3); print $3}') "
      "libplugin.so");
  EXPECT_TRUE(mentions(
      shell(folder,
            watched + R"(/usr/bin/python3 -c "import h5py; h5py.File('bad.h5')['scaler/mean'][:]")")
          .err,
      {"libplugin.so"}));
  const Exit exit = shell(folder, watched + "halograph inspect bad.h5");
  EXPECT_EQ(exit.status, 1);
  EXPECT_EQ(exit.err.find("libplugin.so"), std::string::npos);
}

TEST_P(StoredFiles, AFreshRunDoesNotReplaceALongOnesCheckpoint) {
  const Dataset dataset = load_dataset(folder / "data.h5");
  EXPECT_THROW(
      std::ignore = halograph::train(
          dataset, {.job = {on()}, .output = folder / "long.h5", .stop = [] { return true; }}),
      Stopped);
  edit("long.h5.checkpoint", "f['checkpoint/sums'][1] = 7200");
  succeed("mv bad.h5 long.h5.checkpoint");
  EXPECT_TRUE(
      fails(train + "-o long.h5" + devices(), {"long.h5.checkpoint", "120 minute", "--resume"}));
}

}  // namespace
}  // namespace halograph::test
