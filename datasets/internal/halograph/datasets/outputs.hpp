#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

/// Checks on an output, to make before any long work.
namespace halograph {

/// What an output holds: CSV, HTML, or a dataset, model or other HDF5 file.
enum class OutputKind { table, page, hdf5 };

/// Throws if the ending of `path` names another format, or if HDF5 would go to a stream.
void require_fitting_name(const std::filesystem::path& path, OutputKind kind);

/// Throws also if `path` cannot be written, or is one of `inputs`.
void check_output(const std::filesystem::path& path, OutputKind kind,
                  const std::vector<std::filesystem::path>& inputs = {});

/// Whether what is written to `path` joins what the program prints on standard output.
[[nodiscard]] bool is_standard_output(const std::filesystem::path& path);

/// The name of a feature's column in a table that has those `keys` too, and may have `sequence`.
[[nodiscard]] std::string column_beside(const std::vector<std::string>& keys,
                                        const std::string& feature);

class OutputLock;

/// Reserves an output for one run, until this and its copies end or the process does. Streams are
/// not reserved.
class OutputClaim {
 public:
  OutputClaim() = default;
  /// Throws as `check_output` does, and if another run has claimed the file. It removes the
  /// temporary files that killed writers have left.
  OutputClaim(const std::filesystem::path& path, OutputKind kind,
              const std::vector<std::filesystem::path>& inputs = {});

 private:
  std::shared_ptr<const OutputLock> lock_;
};

}  // namespace halograph
