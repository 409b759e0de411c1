#pragma once

/// The library's own types that public classes hold or name. A program cannot use them.
namespace halograph {

class Communicator;
struct Command;
struct DeviceHalo;
class DeviceStore;
struct EdgeLists;
class Gradient;
struct GradientSlot;
struct GradientWatch;
class MemoryPool;
class Pooling;
class Propagator;
struct RawTensor;
class Result;
class SparseBlock;
class StepRecorder;
struct Tape;
class TiledFilter;

namespace kernels {
class Backend;
struct GateShape;
struct Update;
struct View;
}  // namespace kernels

}  // namespace halograph
