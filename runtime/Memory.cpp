//===- Memory.cpp - Checking where a call's tensors lie -------------------===//

#include "runtime/Memory.h"

#include "runtime/Arguments.h"
#include "runtime/Failure.h"
#include "runtime/Types.h"

using namespace attn;

template <typename Visit>
static void forEachTensor(const AttnCall &call, Visit visit) {
  for (size_t i = 0; i < call.numInputs; ++i)
    if (call.inputs[i].kind == AttnValueTensor)
      visit(*call.inputs[i].as.tensor, Place{"input", i});
  for (size_t i = 0; call.outputs && i < call.numOutputs; ++i)
    visit(call.outputs[i], Place{"output", i});
}

static bool isEmpty(const DLTensor &tensor) {
  return isEmpty(tensor.shape, tensor.ndim);
}

DLDevice attn::firstDevice(const AttnCall &call) {
  std::optional<DLDevice> first;
  forEachTensor(call, [&](const DLTensor &tensor, Place) {
    if (!first)
      first = owningDevice(tensor.device);
  });
  return first.value_or(DLDevice{kDLCPU, 0});
}

static void checkDevice(const DLTensor &tensor, Place place, DLDevice first,
                        const Record &record) {
  DLDevice device = owningDevice(tensor.device);
  DLDeviceType wanted = record.emulated ? kDLCPU : record.target->deviceType;
  if (device.device_type != wanted)
    fail(AttnErrorValue, place, " must be on ",
         wanted == kDLCPU ? "the CPU" : "a CUDA device", " for target ",
         record.target->name, record.emulated ? " in the emulator" : "",
         ", but is on ", spell(device));
  if (device.device_id != first.device_id)
    fail(AttnErrorValue, "all tensors must be on one device, but the first is ",
         "on ", spell(first), " and ", place, " is on ", spell(device));
}

static void checkAddress(const DLTensor &tensor, Place place) {
  if (!tensor.data)
    fail(AttnErrorValue, place, " has elements, but its data is null");
  if (size_t excess = addressOf(tensor) % bytesOf(tensor.dtype))
    fail(AttnErrorValue, place, " must be aligned to its ",
         bytesOf(tensor.dtype), "-byte elements, but is off by ", excess);
}

/// Whether each axis steps over all that the axes with smaller strides span.
/// That rules out overlap, and holds for every slice or permutation of a dense
/// array.
static bool hasNestedAxes(const DLTensor &tensor) {
  if (!tensor.strides)
    return true;
  std::array<std::pair<uint64_t, uint64_t>, AttnMaxRank> axes{};
  for (int axis = 0; axis < tensor.ndim; ++axis)
    axes[axis] = {std::abs(tensor.strides[axis]), tensor.shape[axis]};
  std::sort(axes.begin(), axes.end());
  uint64_t reach = 0;
  for (auto [stride, size] : axes) {
    if (size <= 1)
      continue;
    if (stride <= reach)
      return false;
    reach += stride * (size - 1);
  }
  return true;
}

static void checkOverlap(const AttnCall &call, const DLTensor &output,
                         Place place) {
  if (!hasNestedAxes(output)) {
    std::vector<int64_t> strides(output.strides, output.strides + output.ndim);
    fail(AttnErrorValue, "the elements of ", place, " must not overlap, but ",
         "it is ", spell(output), " with strides [", join(strides, ", "), "]");
  }
  // Slices of one buffer may interleave, so only a shared start proves a fault.
  forEachTensor(call, [&](const DLTensor &other, Place otherPlace) {
    if (&other != &output && addressOf(other) == addressOf(output) &&
        !isEmpty(other))
      fail(AttnErrorValue, place, " must not share memory with ", otherPlace);
  });
}

DLDevice attn::checkMemory(const AttnCall &call, const Record &record) {
  DLDevice device = firstDevice(call);
  forEachTensor(call, [&](const DLTensor &tensor, Place place) {
    checkDevice(tensor, place, device, record);
    if (!isEmpty(tensor))
      checkAddress(tensor, place);
  });
  for (size_t i = 0; i < call.numOutputs; ++i)
    if (!isEmpty(call.outputs[i]))
      checkOverlap(call, call.outputs[i], {"output", i});
  return device;
}

void attn::checkWorkspace(const AttnCall &call, size_t neededBytes) {
  if (neededBytes == 0)
    return;
  size_t bytes = call.workspace ? call.workspaceBytes : 0;
  if (bytes < neededBytes)
    fail(AttnErrorValue, "the workspace must have ", neededBytes,
         " bytes, but has ", bytes);
  if (size_t excess =
          reinterpret_cast<uintptr_t>(call.workspace) % AttnWorkspaceAlignment)
    fail(AttnErrorValue, "the workspace must be aligned to ",
         int{AttnWorkspaceAlignment}, " bytes, but is off by ", excess);
}
