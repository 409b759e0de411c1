#pragma once

/// Marks the namespace of each installed header. The shared library exports nothing else.
#define HALOGRAPH_PUBLIC [[gnu::visibility("default")]]
