//===- Execution.cpp - One call, set up on a device -----------------------===//

#include "tools/attn-run/Execution.h"

#include "tools/common/Tool.h"

using namespace attn;
using namespace attn::tools;

Execution::Execution(const AttnEntry *entry, const std::vector<Tensor> &inputs,
                     Device &device, Storage storage, uint8_t integerPoison)
    : entry(entry), device(device), storage(storage) {
  // A reference may declare fewer inputs than it is given; the runtime says so.
  for (size_t i = 0; i < inputs.size(); ++i) {
    const AttnType *declared = attnEntryInput(entry, i);
    arguments.push_back(
        place(inputs[i], declared ? declared->kind : AttnValueTensor));
  }
  call.size = sizeof call;
  call.inputs = arguments.data();
  call.numInputs = arguments.size();

  std::vector<AttnType> types(attnEntryNumOutputs(entry));
  check(attnEntryOutputTypes(entry, &call, types.data()));
  for (const AttnType &type : types) {
    uint8_t poison = isFloat(type.dtype) ? kFloatPoison : integerPoison;
    outputs.push_back(addBuffer(type, poison).tensor);
  }
  call.outputs = outputs.data();
  call.numOutputs = outputs.size();

  check(attnEntryWorkspaceBytes(entry, &call, &call.workspaceBytes));
  workspace = device.allocate(call.workspaceBytes, kFloatPoison);
  call.workspace = workspace.get();
}

Execution::Buffer &Execution::addBuffer(const AttnType &type, uint8_t fill) {
  std::vector<int> order = rowMajorOrder(type.rank);
  if (storage == Storage::HeadsLast && type.rank >= 3)
    std::swap(order[1], order[2]);

  Buffer &buffer = buffers.emplace_back();
  buffer.type = type;
  buffer.memory =
      device.allocate(countElements(type) * bytesOf(type.dtype), fill);
  buffer.strides = denseStrides(type, order);
  buffer.tensor.data = buffer.memory.get();
  buffer.tensor.device = device.id();
  buffer.tensor.ndim = type.rank;
  buffer.tensor.dtype = type.dtype;
  buffer.tensor.shape = buffer.type.shape;
  buffer.tensor.strides = buffer.strides.data();
  return buffer;
}

AttnValue Execution::place(const Tensor &input, AttnValueKind kind) {
  AttnValue value{};
  if (kind == AttnValueTensor || input.type().rank > 0) {
    Buffer &buffer = addBuffer(input.type(), 0);
    std::string stored(input.bytes.size(), 0);
    input.scatter(stored.data(), buffer.strides);
    device.upload(buffer.memory.get(), stored);
    value.kind = AttnValueTensor;
    value.as.tensor = &buffer.tensor;
  } else if (isFloat(input.type().dtype)) {
    value.kind = AttnValueFloat;
    value.as.real = input.real(0);
  } else {
    value.kind = AttnValueInteger;
    value.as.integer = input.integer(0);
  }
  return value;
}

void Execution::launch() { check(attnEntryLaunch(entry, &call)); }

std::vector<Tensor> Execution::run() {
  launch();
  device.finish();
  std::vector<Tensor> results;
  for (size_t i = buffers.size() - outputs.size(); i < buffers.size(); ++i) {
    Tensor &result = results.emplace_back(buffers[i].type);
    std::string stored(result.bytes.size(), 0);
    device.download(stored, buffers[i].memory.get());
    result.gather(stored.data(), buffers[i].strides);
  }
  return results;
}

double Execution::time() {
  return device.time([&] { launch(); });
}
