//===- Device.cpp - Where an entry runs -----------------------------------===//

#include "tools/attn-run/Device.h"

#include "runtime/Failure.h"
#include "runtime/cuda/Context.h"
#include "runtime/cuda/Driver.h"

#include <chrono>
#include <cstring>

using namespace attn;
using namespace attn::tools;
using cuda::DriverFunction;

// A CUdeviceptr is an integer, which is passed as a pointer is.
static const DriverFunction<void **, size_t> allocateOnGpu("cuMemAlloc_v2");
static const DriverFunction<void *> freeOnGpu("cuMemFree_v2");
static const DriverFunction<void *, uint8_t, size_t, cuda::Stream>
    fillOnGpu("cuMemsetD8Async");
static const DriverFunction<void *, const void *, size_t>
    copyToGpu("cuMemcpyHtoD_v2");
static const DriverFunction<void *, const void *, size_t>
    copyFromGpu("cuMemcpyDtoH_v2");
static const DriverFunction<> synchronize("cuCtxSynchronize");
static const DriverFunction<void **, unsigned> createEvent("cuEventCreate");
static const DriverFunction<void *> destroyEvent("cuEventDestroy_v2");
static const DriverFunction<void *, cuda::Stream> recordEvent("cuEventRecord");
static const DriverFunction<float *, void *, void *>
    getMilliseconds("cuEventElapsedTime");

namespace {

class Cpu : public Device {
public:
  DLDevice id() const override { return {kDLCPU, 0}; }
  std::string describe() const override { return "the CPU"; }

  Memory allocate(size_t bytes, uint8_t fill) override {
    static constexpr std::align_val_t alignment{AttnWorkspaceAlignment};
    Memory memory(operator new(bytes, alignment),
                  [](void *data) { operator delete(data, alignment); });
    std::memset(memory.get(), fill, bytes);
    return memory;
  }

  void upload(void *to, const std::string &from) override {
    std::memcpy(to, from.data(), from.size());
  }

  void download(std::string &to, const void *from) override {
    std::memcpy(to.data(), from, to.size());
  }

  void finish() override {}

  double time(const std::function<void()> &launch) override {
    using Clock = std::chrono::steady_clock;
    Clock::time_point start = Clock::now();
    launch();
    return std::chrono::duration<double>(Clock::now() - start).count();
  }
};

/// All its work goes to the default stream.
class Gpu : public Device {
public:
  DLDevice id() const override { return {kDLCUDA, 0}; }

  std::string describe() const override {
    return concat("the GPU (", cuda::findGpu(0).name, ")");
  }

  Memory allocate(size_t bytes, uint8_t fill) override {
    void *data = nullptr;
    if (bytes > 0)
      allocateOnGpu(&data, bytes);
    Memory memory(data, [](void *data) { freeOnGpu.attempt(data); });
    if (bytes > 0)
      fillOnGpu(data, fill, bytes, nullptr);
    return memory;
  }

  void upload(void *to, const std::string &from) override {
    if (!from.empty())
      copyToGpu(to, from.data(), from.size());
  }

  void download(std::string &to, const void *from) override {
    if (!to.empty())
      copyFromGpu(to.data(), from, to.size());
  }

  void finish() override { synchronize(); }

  double time(const std::function<void()> &launch) override {
    constexpr size_t flushBytes = 256 << 20;
    if (!flush)
      flush = allocate(flushBytes, 0);
    Memory start = makeEvent(), stop = makeEvent();
    // The fill empties the L2 cache, and hides the time that the host takes to
    // queue the launch.
    fillOnGpu(flush.get(), 0, flushBytes, nullptr);
    recordEvent(start.get(), nullptr);
    launch();
    recordEvent(stop.get(), nullptr);
    finish();
    float milliseconds = 0;
    getMilliseconds(&milliseconds, start.get(), stop.get());
    return milliseconds / 1e3;
  }

private:
  static Memory makeEvent() {
    void *event = nullptr;
    createEvent(&event, 0);
    return {event, [](void *event) { destroyEvent.attempt(event); }};
  }

  cuda::ContextScope context{0};
  Memory flush{nullptr, nullptr};
};

} // namespace

std::unique_ptr<Device> Device::forTarget(const std::string &target) {
  if (target == "cpu")
    return std::make_unique<Cpu>();
  try {
    return std::make_unique<Gpu>();
  } catch (const Failure &failure) {
    fail(failure.code, "target ", target, " needs a GPU: ", failure.what());
  }
}
