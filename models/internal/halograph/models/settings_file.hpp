#pragma once

#include <halograph/datasets/hdf5_file.hpp>
#include <halograph/models/settings.hpp>

namespace halograph {

/// All but `own_units`, which follows from the scaler.
void write_settings(Hdf5File& file, const ModelSettings& settings);
/// The model need not be registered. If it is, an option outside its range is rejected.
[[nodiscard]] ModelSettings read_settings(const Hdf5File& file);

}  // namespace halograph
