//===- Abi.cpp - The functions that compiled code calls -------------------===//

#include "runtime/Abi.h"

#include "runtime/ActiveCall.h"
#include "runtime/Arguments.h"
#include "runtime/Failure.h"
#include "runtime/Memory.h"
#include "runtime/ThreadPool.h"
#include "runtime/Types.h"
#include "runtime/cuda/TensorMap.h"
#include "runtime/emulator/TensorMap.h"

#include <utility>

using namespace attn;

static thread_local ActiveCall *current = nullptr;

namespace {

/// Makes a call the thread's own for a scope.
class CallScope {
public:
  explicit CallScope(ActiveCall *call) : outer(std::exchange(current, call)) {}
  CallScope(const CallScope &) = delete;
  ~CallScope() { current = outer; }

private:
  ActiveCall *outer;
};

} // namespace

void ActiveCall::run(abi::EntryFunction function, const int64_t *slots,
                     int64_t *results) {
  CallScope scope(this);
  function(slots, results);
  failure.rethrow();
}

void attnRtCheck(int32_t holds, const char *rule) {
  if (holds)
    return;
  current->failure.attempt([&] {
    fail(AttnErrorValue, rule, "; the inputs are ",
         describeInputs(current->call));
  });
}

void attnRtParallel(int64_t count, abi::LoopBody body, const int64_t *slots) {
  ActiveCall *call = current;
  auto runRange = [=](int64_t begin, int64_t end) {
    CallScope scope(call);
    body(begin, end, slots);
  };
  call->failure.attempt(
      [&] { parallelFor(count, call->call.numThreads, std::ref(runRange)); });
}

int64_t attnRtMultiprocessors() {
  if (current->log)
    return current->log->multiprocessors;
  if (current->emulated)
    return emulator::kMultiprocessors;
  // Not 0 after a failure, since compiled code goes on and may divide by it.
  int64_t count = 1;
  current->failure.attempt([&] {
    DLDevice device = firstDevice(current->call);
    if (device.device_type != kDLCUDA)
      fail(AttnErrorValue, "tensors must be on a CUDA device, but are on ",
           spell(device));
    count = cuda::findGpu(device.device_id).multiprocessors;
  });
  return count;
}

void attnRtTensorMap(void *map, void *data, int64_t rank, const int64_t *sizes,
                     const int64_t *strides, const int64_t *box) {
  auto encode =
      current->emulated ? emulator::encodeTensorMap : cuda::encodeTensorMap;
  current->failure.attempt([&] {
    if (current->log)
      return current->log->addTensorMap(map, data, rank, sizes, strides, box);
    encode(map, data, rank, sizes, strides, box);
  });
}

static void checkGrid(std::string_view kernel, int64_t blocks) {
  if (blocks < 0 || blocks > INT32_MAX)
    fail(AttnErrorValue, "a grid has at most ", INT32_MAX, " blocks, but ",
         kernel, " needs ", blocks);
}

void attnRtLaunch(int64_t kernel, int64_t blocks, void **parameters) {
  current->failure.attempt([&] {
    if (current->log)
      return current->log->addLaunch(kernel, blocks, parameters);
    const cuda::LoadedKernels *kernels = current->kernels;
    if (!kernels || static_cast<size_t>(kernel) >= kernels->size())
      fail(AttnErrorModule, "the module is damaged: it launches kernel ",
           kernel, ", which its record lacks");
    const cuda::LoadedKernel &loaded = (*kernels)[kernel];
    checkGrid(loaded.kernel->name, blocks);
    loaded.launch(blocks, parameters, current->call.stream,
                  current->hasLaunched);
    current->hasLaunched |= blocks > 0;
  });
}

void attnRtEmulate(const char *kernel, int64_t blocks, int64_t threads,
                   int64_t sharedBytes, abi::ThreadBody body,
                   const int64_t *slots) {
  current->failure.attempt([&] {
    if (!current->emulatedGpu)
      fail(AttnErrorModule, "the module is damaged: it emulates ", kernel,
           ", but its record does not say so");
    checkGrid(kernel, blocks);
    current->emulatedGpu->launch({kernel, body, static_cast<int32_t>(threads),
                                  static_cast<uint32_t>(sharedBytes)},
                                 blocks, slots);
  });
}
