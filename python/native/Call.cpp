//===- Call.cpp - An AttnCall made of Python values -----------------------===//

#include "Call.h"
#include "Tensor.h"

using namespace attn::python;

bool Call::addInput(PyObject *object) {
  AttnValue &value = inputs.emplace_back();
  if (PyLong_Check(object)) {
    value.kind = AttnValueInteger;
    value.as.integer = PyLong_AsLongLong(object);
  } else if (PyFloat_Check(object)) {
    value.kind = AttnValueFloat;
    value.as.real = PyFloat_AsDouble(object);
  } else {
    value.kind = AttnValueTensor;
    return readTensor(object, inputTensors.emplace_back());
  }
  return !PyErr_Occurred();
}

bool Call::setInputs(PyObject *tuple) {
  Py_ssize_t size = PyTuple_Size(tuple);
  inputs.reserve(size);
  inputTensors.reserve(size);
  for (Py_ssize_t index = 0; index < size; ++index) {
    PyObject *object = PyTuple_GetItem(tuple, index);
    if (object != Py_None && !addInput(object))
      return false;
  }
  pointAtValues();
  return true;
}

bool Call::setOutputs(PyObject *list) {
  outputs.resize(PyList_Size(list));
  Py_ssize_t index = 0;
  for (DLTensor &output : outputs)
    if (!readTensor(PyList_GetItem(list, index++), output))
      return false;
  pointAtValues();
  return true;
}

void Call::keepLayouts() {
  auto keep = [&](int64_t *&list, int32_t rank) {
    if (list)
      list = layouts.emplace_back(list, list + rank).data();
  };
  for (std::vector<DLTensor> *tensors : {&inputTensors, &outputs}) {
    for (DLTensor &tensor : *tensors) {
      keep(tensor.shape, tensor.ndim);
      keep(tensor.strides, tensor.ndim);
    }
  }
}

bool Call::setLike(const Call &model, PyObject *addresses) {
  inputs = model.inputs;
  inputTensors = model.inputTensors;
  outputs = model.outputs;
  Py_ssize_t index = 0;
  for (std::vector<DLTensor> *tensors : {&inputTensors, &outputs}) {
    for (DLTensor &tensor : *tensors) {
      PyObject *address = PyList_GetItem(addresses, index++);
      if (!address)
        return false;
      tensor.data = PyLong_AsVoidPtr(address);
      tensor.byte_offset = 0;
    }
  }
  pointAtValues();
  return !PyErr_Occurred();
}

void Call::pointAtValues() {
  DLTensor *tensor = inputTensors.data();
  for (AttnValue &value : inputs)
    if (value.kind == AttnValueTensor)
      value.as.tensor = tensor++;
  call.inputs = inputs.data();
  call.numInputs = inputs.size();
  call.outputs = outputs.empty() ? nullptr : outputs.data();
  call.numOutputs = outputs.size();
}

/// Null, after raising, unless `memory` is a tensor, or an owner and an
/// address.
static void *findStart(PyObject *memory) {
  if (PyTuple_Check(memory)) {
    PyObject *address = PyTuple_GetItem(memory, 1);
    return address ? PyLong_AsVoidPtr(address) : nullptr;
  }
  DLTensor tensor;
  return readTensor(memory, tensor)
             ? static_cast<char *>(tensor.data) + tensor.byte_offset
             : nullptr;
}

bool Call::allocateWorkspace(const AttnEntry *entry, PyObject *allocate) {
  size_t bytes = 0;
  if (raised(attnEntryWorkspaceBytes(entry, &call, &bytes)))
    return false;
  if (bytes == 0)
    return true;

  // No array library promises the runtime's alignment, so leave room to shift.
  size_t room = bytes + AttnWorkspaceAlignment - 1;
  workspace.reset(
      PyObject_CallFunction(allocate, "n", static_cast<Py_ssize_t>(room)));
  void *start = workspace ? findStart(workspace.get()) : nullptr;
  if (!start)
    return false;
  call.workspace = std::align(AttnWorkspaceAlignment, bytes, start, room);
  call.workspaceBytes = bytes;
  return true;
}
