//===- Tensor.h - Reading tensors from Python objects -----------*- C++ -*-===//

#ifndef ATTN_PYTHON_TENSOR_H
#define ATTN_PYTHON_TENSOR_H

#include "Support.h"

#include <string>

namespace attn::python {

/// Reads a DLPack capsule, without consuming it, or an object whose type has
/// DLPack's C exchange table, as PyTorch's does. `tensor` borrows from
/// `object`. Returns false if it has raised.
bool readTensor(PyObject *object, DLTensor &tensor);

/// Appends all that `value` holds, but for the addresses and elements of its
/// tensors. It is None, a number, a string, a tensor, or a list or tuple of
/// those. Returns false if it has raised.
bool describe(PyObject *value, std::string &key);

} // namespace attn::python

#endif // ATTN_PYTHON_TENSOR_H
