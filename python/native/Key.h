//===- Key.h - Telling a repeated call from a new one -----------*- C++ -*-===//

#ifndef ATTN_PYTHON_KEY_H
#define ATTN_PYTHON_KEY_H

#include "Support.h"

#include <optional>
#include <string>
#include <vector>

namespace attn::python {

struct Key {
  /// All that the arguments hold, but for the addresses and elements of their
  /// tensors. It does say which of the addresses are equal.
  std::string bytes;
  /// Of each tensor's first element.
  std::vector<void *> addresses;
};

/// There is no key unless each value is None, a number, a string, a
/// plain tensor, or a shallow list or tuple of those. A plain tensor has
/// exactly one of `tensorTypes`, and DLPack says all there is to say of it.
/// Never raises. If `tracksGradients`, one that requires a gradient is not
/// plain.
std::optional<Key> makeKey(PyObject *arguments, PyObject *tensorTypes,
                           bool tracksGradients);

} // namespace attn::python

#endif // ATTN_PYTHON_KEY_H
