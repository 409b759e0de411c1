#pragma once

namespace halograph::cli {

/// Whether Ctrl-C or SIGTERM has come. Until the first call those end the process, as does one that
/// comes over a second after another.
[[nodiscard]] bool asked_to_stop();

}  // namespace halograph::cli
