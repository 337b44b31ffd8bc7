//===- Tensor.h - Reading tensors from Python objects -----------*- C++ -*-===//

#ifndef ATTN_PYTHON_TENSOR_H
#define ATTN_PYTHON_TENSOR_H

#include "Support.h"

namespace attn::python {

/// Reads a DLPack capsule, without consuming it, or an object whose type has
/// DLPack's C exchange table, as PyTorch's does. `tensor` borrows from
/// `object`. In the second form, a view of freed storage has null data. Returns
/// false if it has raised.
bool readTensor(PyObject *object, DLTensor &tensor);

/// Whether `readTensor` takes objects of `type` as they are, with no capsule.
bool isReadInPlace(PyObject *type);

} // namespace attn::python

#endif // ATTN_PYTHON_TENSOR_H
