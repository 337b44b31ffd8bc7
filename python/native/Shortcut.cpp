//===- Shortcut.cpp - A launch, repeated on other tensors -----------------===//

#include "Shortcut.h"
#include "Tensor.h"

using namespace attn::python;

std::unique_ptr<Shortcut> Shortcut::make(const AttnEntry *entry,
                                         PyObject *inputs, PyObject *outputs,
                                         PyObject *places, PyObject *allocators,
                                         PyObject *arrays) {
  auto made = std::make_unique<Shortcut>();
  auto find = [&](Object &method, const char *name) {
    method.reset(PyObject_GetAttrString(arrays, name));
    return method != nullptr;
  };
  if (!made->model.setInputs(inputs) || !made->model.setOutputs(outputs) ||
      !made->readPlaces(places) || !find(made->workspace, "workspace") ||
      !find(made->stream, "stream") || !find(made->threads, "threads"))
    return nullptr;
  made->entry = entry;
  made->model.keepLayouts();
  made->allocators.reset(Py_NewRef(allocators));
  return made;
}

bool Shortcut::readPlaces(PyObject *list) {
  places.resize(model.getInputTensors().size());
  Py_ssize_t index = 0;
  for (Place &place : places) {
    PyObject *pair = PyList_GetItem(list, index++);
    if (!pair || !PyArg_ParseTuple(pair, "nn", &place.argument, &place.offset))
      return false;
  }
  return true;
}

bool Shortcut::moveInputs(Call &call, std::string_view addresses) const {
  auto place = places.begin();
  for (DLTensor &input : call.getInputTensors()) {
    auto [argument, offset] = *place++;
    char *start = nullptr;
    if (static_cast<size_t>(argument) >= addresses.size() / sizeof start) {
      PyErr_SetString(PyExc_IndexError, "the key has too few tensors");
      return false;
    }
    std::memcpy(static_cast<void *>(&start),
                addresses.data() + argument * sizeof start, sizeof start);
    input.data = start + offset;
    input.byte_offset = 0;
  }
  return true;
}

PyObject *Shortcut::allocateOutputs(Call &call) const {
  std::vector<DLTensor> &outputs = call.getOutputs();
  return makeTuple(outputs.size(), [&](size_t index) -> PyObject * {
    PyObject *allocate =
        PyTuple_GetItem(allocators.get(), static_cast<Py_ssize_t>(index));
    Object output(allocate ? PyObject_CallNoArgs(allocate) : nullptr);
    DLTensor tensor;
    if (!output || !readTensor(output.get(), tensor))
      return nullptr;
    // The model's layout stays: the entry may write a view of the output.
    outputs[index].data = tensor.data;
    outputs[index].byte_offset = tensor.byte_offset;
    return output.release();
  });
}

PyObject *Shortcut::take(std::string_view addresses) const {
  Call call;
  call.setLike(model);
  if (!moveInputs(call, addresses))
    return nullptr;
  Object outputs(allocateOutputs(call));
  Object onStream(outputs ? PyObject_CallNoArgs(stream.get()) : nullptr);
  Object onThreads(onStream ? PyObject_CallNoArgs(threads.get()) : nullptr);
  if (!onThreads ||
      !call.launch(entry, workspace.get(), onStream.get(), onThreads.get()))
    return nullptr;
  return outputs.release();
}
