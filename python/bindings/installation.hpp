#pragma once

namespace halograph::python {

/// Refuses a processor that this build cannot run on, and has CUDA's libraries looked for in
/// NVIDIA's wheels.
void fit_to_installation();

}  // namespace halograph::python
