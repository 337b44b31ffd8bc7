//===- Key.h - Telling a repeated call from a new one -----------*- C++ -*-===//

#ifndef ATTN_PYTHON_KEY_H
#define ATTN_PYTHON_KEY_H

#include "Support.h"

#include <optional>
#include <string>

namespace attn::python {

/// All that `arguments` holds, but for the addresses and elements of its
/// tensors. There is no key unless each value is None, a number, a string, a
/// plain tensor, or a list or tuple of those. A plain tensor has exactly one of
/// `tensorTypes`, and DLPack says all there is to say of it. Never raises.
std::optional<std::string> makeKey(PyObject *arguments, PyObject *tensorTypes);

} // namespace attn::python

#endif // ATTN_PYTHON_KEY_H
