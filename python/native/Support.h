//===- Support.h - References, errors and the GIL ---------------*- C++ -*-===//

#ifndef ATTN_PYTHON_SUPPORT_H
#define ATTN_PYTHON_SUPPORT_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "attn-c/Runtime.h"

#include <cstring>
#include <memory>

namespace attn::python {

struct Release {
  void operator()(PyObject *object) const { Py_DecRef(object); }
};

/// An owned reference. It is null where the call that made it has raised.
using Object = std::unique_ptr<PyObject, Release>;

inline PyObject *exceptionType(AttnErrorCode code) {
  switch (code) {
  case AttnErrorType:
    return PyExc_TypeError;
  case AttnErrorValue:
  case AttnErrorCompile:
    return PyExc_ValueError;
  default:
    return PyExc_RuntimeError;
  }
}

/// Raises `error` in Python and destroys it. Returns whether there was one.
inline bool raised(AttnError *error) {
  if (!error)
    return false;
  // A diagnostic quotes the source, which need not be valid UTF-8.
  const char *text = attnErrorMessage(error);
  Object message(PyUnicode_DecodeUTF8(
      text, static_cast<Py_ssize_t>(std::strlen(text)), "replace"));
  if (message)
    PyErr_SetObject(exceptionType(attnErrorCode(error)), message.get());
  attnErrorDestroy(error);
  return true;
}

/// Lets other Python threads run during a call to the C API.
template <typename Work>
AttnError *withoutGil(Work work) {
  PyThreadState *state = PyEval_SaveThread();
  AttnError *error = work();
  PyEval_RestoreThread(state);
  return error;
}

/// The tuple of `item(0)` to `item(count - 1)`, each a new reference.
template <typename Item>
PyObject *makeTuple(size_t count, Item item) {
  Object tuple(PyTuple_New(static_cast<Py_ssize_t>(count)));
  for (size_t index = 0; tuple && index < count; ++index) {
    PyObject *value = item(index);
    if (!value)
      return nullptr;
    PyTuple_SetItem(tuple.get(), static_cast<Py_ssize_t>(index), value);
  }
  return tuple.release();
}

} // namespace attn::python

#endif // ATTN_PYTHON_SUPPORT_H
