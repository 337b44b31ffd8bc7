//===- Context.cpp - Choosing the CUDA context of a call ------------------===//

#include "runtime/cuda/Context.h"

#include "runtime/cuda/Driver.h"

#include <map>
#include <mutex>

using namespace attn::cuda;

static const DriverFunction<Context *> getCurrent("cuCtxGetCurrent");
static const DriverFunction<Device *> getCurrentDevice("cuCtxGetDevice");
static const DriverFunction<Context, unsigned long long *> getId("cuCtxGetId");
static const DriverFunction<Context> push("cuCtxPushCurrent_v2");
static const DriverFunction<Context *> pop("cuCtxPopCurrent_v2");
static const DriverFunction<Context *, Device>
    retainPrimary("cuDevicePrimaryCtxRetain");

/// It is never released, since queued kernels outlive the call.
static Context primaryContext(Device device, unsigned long long &id) {
  static std::mutex mutex;
  static auto &retained = *new std::map<Device, Context>;

  std::lock_guard lock(mutex);
  Context &context = retained[device];
  // After a reset of the device, the context must be retained again.
  if (!context || getId.attempt(context, &id) != kSuccess) {
    retainPrimary(&context, device);
    getId(context, &id);
  }
  return context;
}

ContextScope::ContextScope(int ordinal) {
  Device wanted = findGpu(ordinal).handle;
  Context context = nullptr;
  Device device = 0;
  getCurrent(&context);
  if (context && getCurrentDevice.attempt(&device) == kSuccess &&
      device == wanted && getId.attempt(context, &contextId) == kSuccess)
    return;
  push(primaryContext(wanted, contextId));
  pushed = true;
}

ContextScope::~ContextScope() {
  Context context = nullptr;
  if (pushed)
    pop.attempt(&context);
}
