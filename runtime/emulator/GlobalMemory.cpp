//===- GlobalMemory.cpp - The memory that a call may touch ----------------===//

#include "runtime/emulator/GlobalMemory.h"

#include "runtime/Types.h"
#include "runtime/emulator/Fault.h"

#include <algorithm>
#include <array>
#include <cstring>

using namespace attn;
using namespace attn::emulator;

static int64_t strideInBytes(const DLTensor &tensor, int axis) {
  int64_t stride = bytesOf(tensor.dtype);
  if (tensor.strides)
    return stride * tensor.strides[axis];
  for (int inner = axis + 1; inner < tensor.ndim; ++inner)
    stride *= tensor.shape[inner];
  return stride;
}

/// Poisons the elements from `axis` inward, and not the gaps between them.
static void poison(const DLTensor &tensor, char *first, int axis) {
  int64_t bytes = bytesOf(tensor.dtype);
  if (axis == tensor.ndim) {
    std::memset(first, kPoison, bytes);
    return;
  }
  int64_t stride = strideInBytes(tensor, axis);
  if (axis == tensor.ndim - 1 && stride == bytes) {
    std::memset(first, kPoison, bytes * tensor.shape[axis]);
    return;
  }
  for (int64_t index = 0; index < tensor.shape[axis]; ++index)
    poison(tensor, first + index * stride, axis + 1);
}

GlobalMemory::GlobalMemory(const AttnCall &call, size_t workspaceBytes) {
  for (size_t i = 0; i < call.numInputs; ++i)
    if (call.inputs[i].kind == AttnValueTensor)
      add(*call.inputs[i].as.tensor, /*writable=*/false, concat("input ", i));
  for (size_t i = 0; i < call.numOutputs; ++i)
    add(call.outputs[i], /*writable=*/true, concat("output ", i));
  if (workspaceBytes == 0)
    return;
  std::memset(call.workspace, kPoison, workspaceBytes);
  auto begin = reinterpret_cast<uintptr_t>(call.workspace);
  regions.push_back({begin, begin + workspaceBytes, true, "the workspace"});
}

const GlobalMemory::Region &GlobalMemory::getZeros() {
  alignas(16) static constexpr std::array<char, 1024> kZeros{};
  static const auto begin = reinterpret_cast<uintptr_t>(kZeros.data());
  static const Region region{begin, begin + kZeros.size(), false, "the zeros"};
  return region;
}

void GlobalMemory::add(const DLTensor &tensor, bool writable,
                       std::string name) {
  if (isEmpty(tensor.shape, tensor.ndim))
    return;
  uintptr_t first = addressOf(tensor);
  Region region{first, first + bytesOf(tensor.dtype), writable,
                std::move(name)};
  for (int axis = 0; axis < tensor.ndim; ++axis) {
    int64_t reach = (tensor.shape[axis] - 1) * strideInBytes(tensor, axis);
    (reach < 0 ? region.begin : region.end) += reach;
  }
  regions.push_back(std::move(region));
  if (writable)
    poison(tensor, reinterpret_cast<char *>(first), 0);
}

void GlobalMemory::refuse(uintptr_t address, size_t bytes,
                          Access access) const {
  auto distance = [&](const Region &region) {
    return address < region.begin ? region.begin - address
                                  : address - std::min(address, region.end - 1);
  };
  auto nearest = std::min_element(regions.begin(), regions.end(),
                                  [&](const Region &a, const Region &b) {
                                    return distance(a) < distance(b);
                                  });
  const char *verb = access == Access::Read ? "reads " : "writes ";
  if (nearest == regions.end())
    fault("out of bounds: it ", verb, "global memory, but the call has none");
  fault(nearest->holds(address, bytes) ? "read-only memory" : "out of bounds",
        ": it ", verb, bytes, " bytes at offset ",
        static_cast<intptr_t>(address - nearest->begin), " of ", nearest->name,
        ", which has ", nearest->end - nearest->begin, " bytes");
}
