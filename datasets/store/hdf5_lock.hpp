#pragma once

#include <H5Cpp.h>

#include <mutex>

namespace halograph {

/// Held around every call, since distributions differ in whether their HDF5 is safe for threads.
/// Meanwhile no file can make HDF5 load a plug-in.
class Hdf5Lock {
 public:
  Hdf5Lock() {
    H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
    H5PLget_loading_state(&plugins_);
    H5PLset_loading_state(0);
  }
  Hdf5Lock(const Hdf5Lock&) = delete;
  Hdf5Lock& operator=(const Hdf5Lock&) = delete;
  ~Hdf5Lock() { H5PLset_loading_state(plugins_); }

 private:
  static inline std::recursive_mutex mutex_;
  std::lock_guard<std::recursive_mutex> lock_{mutex_};
  unsigned plugins_ = 0;
};

inline bool lies_in_other_files(const H5::DataSet& array) {
  const H5::DSetCreatPropList storage = array.getCreatePlist();
  return storage.getExternalCount() > 0 || storage.getLayout() == H5D_VIRTUAL;
}

}  // namespace halograph
