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

  /// Becomes `model`, but with its tensors at a list of addresses, the inputs'
  /// first. `model` must outlive this call.
  bool setLike(const Call &model, PyObject *addresses);

  /// Gets the workspace that `entry` needs, if any, from `allocate(bytes)`,
  /// which returns a tensor, or a tuple of the memory's owner and its address.
  bool allocateWorkspace(const AttnEntry *entry, PyObject *allocate);

  void setExecutor(void *stream, int32_t numThreads) {
    call.stream = stream;
    call.numThreads = numThreads;
  }

  const AttnCall *get() const { return &call; }

private:
  bool addInput(PyObject *object);
  void pointAtValues();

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
