//===- Call.h - An AttnCall made of Python values ---------------*- C++ -*-===//

#ifndef ATTN_PYTHON_CALL_H
#define ATTN_PYTHON_CALL_H

#include "Support.h"

#include <vector>

namespace attn::python {

/// Tensors are borrowed, so the objects that hold them must outlive the call. A
/// method that returns false has raised.
class Call {
public:
  /// Reads a tuple of tensors, integers and floats. None is passed over.
  bool setInputs(PyObject *tuple);

  /// Reads a list of tensors.
  bool setOutputs(PyObject *list);

  /// Copies the tensors' shapes and strides, so that the call outlives their
  /// objects. It then serves only as the `model` of others.
  void keepLayouts();

  /// Becomes a copy of `model`, which must outlive it.
  void setLike(const Call &model);

  /// These may be moved to other addresses.
  std::vector<DLTensor> &getInputTensors() { return inputTensors; }
  std::vector<DLTensor> &getOutputs() { return outputs; }

  /// Runs `entry`, with the tensor `allocate(bytes)` for a workspace if it
  /// needs one. `stream` and `threads` are integers.
  bool launch(const AttnEntry *entry, PyObject *allocate, PyObject *stream,
              PyObject *threads);

  const AttnCall *get() const { return &call; }

private:
  bool addInput(PyObject *object);
  void pointAtValues();
  bool allocateWorkspace(const AttnEntry *entry, PyObject *allocate);

  std::vector<AttnValue> inputs;
  std::vector<DLTensor> inputTensors;
  std::vector<DLTensor> outputs;
  std::vector<std::vector<int64_t>> layouts;
  Object workspace;
  AttnCall call = {sizeof(AttnCall), nullptr, 0,       nullptr, 0,
                   nullptr,          0,       nullptr, 0};
};

} // namespace attn::python

#endif // ATTN_PYTHON_CALL_H
