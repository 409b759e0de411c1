#include "transport/mpi.hpp"

#include <fmt/format.h>

#include <array>

#include <halograph/kernels/error.hpp>

namespace halograph {
namespace {

#if defined(OPEN_MPI)
constexpr const char* kind = "Open MPI";
#elif defined(MPICH)
constexpr const char* kind = "MPICH";
#else
constexpr const char* kind = "MPI";
#endif

}  // namespace

const kernels::SharedLibrary& mpi_library() {
  static const kernels::SharedLibrary library(
      {.name = kind,
       .file = HALOGRAPH_MPI_FILE,
       .cure = "Install it and use its launcher, or build halograph with the MPI that you have",
       .serves_plugins = true});
  return library;
}

bool mpi_is_loaded() { return kernels::SharedLibrary::is_loaded(HALOGRAPH_MPI_FILE); }

bool mpi_has_ended() {
  int ended = 0;
  if (mpi_is_loaded()) check_mpi(MPI_Finalized(&ended), "telling its state");
  return ended != 0;
}

void require_mpi_not_ended() {
  if (mpi_has_ended())
    throw Error(
        "this program has called MPI_Finalize, so its processes cannot work together any more");
}

std::string mpi_version() {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
  int length = 0;
  check_mpi(MPI_Get_library_version(text.data(), &length), "telling its version");
  const std::string whole = text.data();
  return whole.substr(0, whole.find_first_of(",\n"));
}

void check_mpi(int status, const char* doing) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(status, text.data(), &length);
  throw Error(fmt::format("MPI failed while {}: {}", doing, text.data()));
}

}  // namespace halograph
