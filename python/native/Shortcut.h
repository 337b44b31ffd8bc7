//===- Shortcut.h - A launch, repeated on other tensors ---------*- C++ -*-===//

#ifndef ATTN_PYTHON_SHORTCUT_H
#define ATTN_PYTHON_SHORTCUT_H

#include "Call.h"

#include <string_view>

namespace attn::python {

/// It keeps no tensor alive, and threads may take it at the same time.
class Shortcut {
public:
  /// Null, after raising, unless the arguments are as _native.pyi has them.
  static std::unique_ptr<Shortcut> make(const AttnEntry *entry,
                                        PyObject *inputs, PyObject *outputs,
                                        PyObject *places, PyObject *allocators,
                                        PyObject *arrays);

  /// Launches on the tensors at `addresses`, which are those of a Key. Returns
  /// the tuple of new outputs, or null if it has raised.
  PyObject *take(std::string_view addresses) const;

private:
  /// An input starts `offset` bytes after the first element of an argument.
  struct Place {
    Py_ssize_t argument, offset;
  };

  bool readPlaces(PyObject *list);
  bool moveInputs(Call &call, std::string_view addresses) const;
  PyObject *allocateOutputs(Call &call) const;

  const AttnEntry *entry = nullptr;
  Call model;
  std::vector<Place> places;
  /// A tuple, with a function for each output.
  Object allocators;
  /// The methods of an `Arrays`.
  Object workspace, stream, threads;
};

} // namespace attn::python

#endif // ATTN_PYTHON_SHORTCUT_H
