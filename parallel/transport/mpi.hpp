#pragma once

#include <mpi.h>

#include <string>

#include <halograph/kernels/shared_library.hpp>

/// MPI is loaded at its first use. Its implementations differ in their binary interfaces, so only
/// the kind that the build found will do.
namespace halograph {

const kernels::SharedLibrary& mpi_library();
[[nodiscard]] bool mpi_is_loaded();
/// Whether `MPI_Finalize` has been called, as the program around the library may do.
[[nodiscard]] bool mpi_has_ended();
/// Throws if so.
void require_mpi_not_ended();
/// Such as "Open MPI v4.1.4". Throws if it cannot be loaded.
[[nodiscard]] std::string mpi_version();
void check_mpi(int status, const char* doing);

HALOGRAPH_LOAD(mpi_library, MPI_Allgather);
HALOGRAPH_LOAD(mpi_library, MPI_Comm_dup);
HALOGRAPH_LOAD(mpi_library, MPI_Comm_free);
HALOGRAPH_LOAD(mpi_library, MPI_Comm_rank);
HALOGRAPH_LOAD(mpi_library, MPI_Comm_set_errhandler);
HALOGRAPH_LOAD(mpi_library, MPI_Comm_size);
HALOGRAPH_LOAD(mpi_library, MPI_Comm_split_type);
HALOGRAPH_LOAD(mpi_library, MPI_Error_string);
HALOGRAPH_LOAD(mpi_library, MPI_Finalize);
HALOGRAPH_LOAD(mpi_library, MPI_Finalized);
HALOGRAPH_LOAD(mpi_library, MPI_Get_count);
HALOGRAPH_LOAD(mpi_library, MPI_Get_library_version);
HALOGRAPH_LOAD(mpi_library, MPI_Get_processor_name);
HALOGRAPH_LOAD(mpi_library, MPI_Iallgather);
HALOGRAPH_LOAD(mpi_library, MPI_Iallgatherv);
HALOGRAPH_LOAD(mpi_library, MPI_Iallreduce);
HALOGRAPH_LOAD(mpi_library, MPI_Ibarrier);
HALOGRAPH_LOAD(mpi_library, MPI_Init_thread);
HALOGRAPH_LOAD(mpi_library, MPI_Initialized);
HALOGRAPH_LOAD(mpi_library, MPI_Iprobe);
HALOGRAPH_LOAD(mpi_library, MPI_Irecv);
HALOGRAPH_LOAD(mpi_library, MPI_Isend);
HALOGRAPH_LOAD(mpi_library, MPI_Query_thread);
HALOGRAPH_LOAD(mpi_library, MPI_Recv);
HALOGRAPH_LOAD(mpi_library, MPI_Request_free);
HALOGRAPH_LOAD(mpi_library, MPI_Testall);

template <kernels::SymbolName Name>
void* mpi_variable() {
  static void* const found = mpi_library().variable(Name.text);
  return found;
}

}  // namespace halograph

// In Open MPI, constants such as MPI_COMM_WORLD are the addresses of the library's variables.
#ifdef OMPI_PREDEFINED_GLOBAL
#undef OMPI_PREDEFINED_GLOBAL
#define OMPI_PREDEFINED_GLOBAL(type, name) static_cast<type>(::halograph::mpi_variable<#name>())
#endif
