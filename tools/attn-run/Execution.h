//===- Execution.h - One call, set up on a device ---------------*- C++ -*-===//

#ifndef ATTN_TOOLS_RUN_EXECUTION_H
#define ATTN_TOOLS_RUN_EXECUTION_H

#include "tools/attn-run/Device.h"
#include "tools/attn-run/Tensor.h"

#include <deque>

namespace attn::tools {

/// How tensors lie in the device's memory.
enum class Storage {
  RowMajor,
  /// Axes 1 and 2 change places: [B, H, L, D] is stored as [B, L, H, D].
  HeadsLast,
};

/// Outputs and the workspace start with this in every byte: a NaN in each
/// floating-point type.
inline constexpr uint8_t kFloatPoison = 0xff;

/// An entry with its inputs, outputs and workspace in a device's memory.
class Execution {
public:
  /// Integer outputs start with `integerPoison` in every byte. No value of it
  /// is impossible, so two executions that are compared take different ones.
  Execution(const AttnEntry *entry, const std::vector<Tensor> &inputs,
            Device &device, Storage storage, uint8_t integerPoison);
  Execution(const Execution &) = delete;

  /// Runs the entry to its end and returns the outputs.
  std::vector<Tensor> run();

  /// The seconds that one more run takes.
  double time();

private:
  /// A tensor on the device. It cannot move, since `tensor` points into it.
  struct Buffer {
    AttnType type;
    Strides strides;
    Memory memory{nullptr, nullptr};
    DLTensor tensor;
  };

  Buffer &addBuffer(const AttnType &type, uint8_t fill);
  AttnValue place(const Tensor &input, AttnValueKind kind);
  void launch();

  const AttnEntry *entry;
  Device &device;
  Storage storage;
  std::deque<Buffer> buffers;
  std::vector<AttnValue> arguments;
  std::vector<DLTensor> outputs;
  Memory workspace{nullptr, nullptr};
  AttnCall call{};
};

} // namespace attn::tools

#endif // ATTN_TOOLS_RUN_EXECUTION_H
