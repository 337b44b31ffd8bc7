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

void Call::setLike(const Call &model) {
  inputs = model.inputs;
  inputTensors = model.inputTensors;
  outputs = model.outputs;
  pointAtValues();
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
  DLTensor tensor;
  if (!workspace || !readTensor(workspace.get(), tensor))
    return false;
  void *start = static_cast<char *>(tensor.data) + tensor.byte_offset;
  call.workspace = std::align(AttnWorkspaceAlignment, bytes, start, room);
  call.workspaceBytes = bytes;
  return true;
}

bool Call::launch(const AttnEntry *entry, PyObject *allocate, PyObject *stream,
                  PyObject *threads) {
  call.numThreads = static_cast<int32_t>(PyLong_AsLong(threads));
  call.stream = PyErr_Occurred() ? nullptr : PyLong_AsVoidPtr(stream);
  return !PyErr_Occurred() && allocateWorkspace(entry, allocate) &&
         !raised(withoutGil([&] { return attnEntryLaunch(entry, &call); }));
}
