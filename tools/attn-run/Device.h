//===- Device.h - Where an entry runs ---------------------------*- C++ -*-===//

#ifndef ATTN_TOOLS_RUN_DEVICE_H
#define ATTN_TOOLS_RUN_DEVICE_H

#include "attn-c/Runtime.h"

#include <functional>
#include <memory>
#include <string>

namespace attn::tools {

using Memory = std::unique_ptr<void, void (*)(void *)>;

class Device {
public:
  /// The CPU, or the first GPU.
  static std::unique_ptr<Device> forTarget(const std::string &target);

  virtual ~Device() = default;

  virtual DLDevice id() const = 0;
  virtual std::string describe() const = 0;

  /// Memory that is aligned for a workspace, with `fill` in every byte.
  virtual Memory allocate(size_t bytes, uint8_t fill) = 0;
  virtual void upload(void *to, const std::string &from) = 0;
  virtual void download(std::string &to, const void *from) = 0;

  /// Waits for all that was launched, and fails if it faulted.
  virtual void finish() = 0;

  /// The seconds that the work of `launch` takes.
  virtual double time(const std::function<void()> &launch) = 0;
};

} // namespace attn::tools

#endif // ATTN_TOOLS_RUN_DEVICE_H
