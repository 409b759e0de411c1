#pragma once

#include <H5Cpp.h>

#include <string>
#include <utility>
#include <vector>

namespace halograph {

/// The file on disk that HDF5 writes to. It must outlive the HDF5 file.
///
/// HDF5 cannot close a file after a write has failed, and crashes when it tries again. So it is
/// never told: from the first failure on its writes go to memory, and the caller asks for `fault`.
class Hdf5Output {
 public:
  /// The descriptor is open for reading and writing.
  explicit Hdf5Output(int descriptor) : descriptor_(descriptor) {}
  Hdf5Output(const Hdf5Output&) = delete;
  Hdf5Output& operator=(const Hdf5Output&) = delete;

  /// Makes a file that is created with `access` lie here. Hold an `Hdf5Lock`.
  void serve(const H5::FileAccPropList& access);
  /// The `errno` of the first failure, or 0.
  [[nodiscard]] int fault() const { return fault_; }

 private:
  struct File;

  static hid_t register_driver();
  void read(haddr_t address, std::size_t size, char* bytes);
  void write(haddr_t address, std::size_t size, const char* bytes);
  void put(haddr_t address, std::string_view bytes);
  void flush();
  void truncate();

  int descriptor_;
  int fault_ = 0;
  haddr_t allocated_ = 0;
  haddr_t written_ = 0;
  /// The bytes just before `written_`. The system takes twice as long over a chunk at a time.
  std::string tail_;
  std::vector<std::pair<haddr_t, std::string>> unwritten_;
};

}  // namespace halograph
