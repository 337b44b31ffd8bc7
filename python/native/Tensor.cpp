//===- Tensor.cpp - Reading tensors from Python objects -------------------===//

#include "Tensor.h"

using namespace attn::python;

// The headers of DLPack before 1.2, which distributions still ship, lack these.
namespace {

struct Version {
  uint32_t major;
  uint32_t minor;
};

/// DLManagedTensorVersioned. NumPy exports a read-only array in no other form.
struct VersionedTensor {
  Version version;
  void *manager;
  void *deleter;
  uint64_t flags;
  DLTensor tensor;
};

/// The start of DLPackExchangeAPI.
struct ExchangeTable {
  Version version;
  void *olderTable;
  void *allocate;
  void *exportOwned;
  void *importOwned;
  int (*exportBorrowed)(void *object, DLTensor *tensor);
};

} // namespace

/// What `object` points to if it is a capsule called `name`, or else null.
template <typename T>
static const T *open(PyObject *object, const char *name) {
  if (!PyCapsule_IsValid(object, name))
    return nullptr;
  return static_cast<T *>(PyCapsule_GetPointer(object, name));
}

static const ExchangeTable *findExchangeTable(PyObject *object) {
  static PyObject *attribute =
      PyUnicode_InternFromString("__dlpack_c_exchange_api__");
  Object capsule(PyObject_GetAttr(reinterpret_cast<PyObject *>(Py_TYPE(object)),
                                  attribute));
  if (!capsule) {
    PyErr_Clear();
    return nullptr;
  }
  auto *table = open<ExchangeTable>(capsule.get(), "dlpack_exchange_api");
  bool usable = table && table->version.major == 1 && table->exportBorrowed;
  return usable ? table : nullptr;
}

bool attn::python::readTensor(PyObject *object, DLTensor &tensor) {
  if (auto *plain = open<DLManagedTensor>(object, "dltensor")) {
    tensor = plain->dl_tensor;
    return true;
  }
  auto *versioned = open<VersionedTensor>(object, "dltensor_versioned");
  if (versioned && versioned->version.major == 1) {
    tensor = versioned->tensor;
    return true;
  }
  if (const ExchangeTable *table = findExchangeTable(object))
    return table->exportBorrowed(object, &tensor) == 0;
  PyErr_Format(PyExc_TypeError,
               "a tensor must support DLPack 0 or 1, and PyTorch's be from "
               "version 2.11 or later, got a %R",
               Py_TYPE(object));
  return false;
}

/// A tag and a count come first, so that no two values have the same key.
template <typename T>
static void append(std::string &key, char tag, const T *items, size_t count) {
  key += tag;
  key.append(reinterpret_cast<const char *>(&count), sizeof(count));
  key.append(reinterpret_cast<const char *>(items), count * sizeof(T));
}

static bool describeSequence(PyObject *sequence, std::string &key) {
  Py_ssize_t size = PySequence_Size(sequence);
  append(key, 'L', &size, 1);
  for (Py_ssize_t index = 0; index < size; ++index) {
    Object item(PySequence_GetItem(sequence, index));
    if (!item || !describe(item.get(), key))
      return false;
  }
  return true;
}

bool attn::python::describe(PyObject *value, std::string &key) {
  if (PyTuple_Check(value) || PyList_Check(value))
    return describeSequence(value, key);

  if (value == Py_None) {
    key += 'N';
  } else if (PyLong_Check(value)) {
    long long integer = PyLong_AsLongLong(value);
    append(key, 'I', &integer, 1);
  } else if (PyFloat_CheckExact(value)) {
    double real = PyFloat_AsDouble(value);
    append(key, 'F', &real, 1);
  } else if (PyUnicode_Check(value)) {
    Py_ssize_t size = 0;
    if (const char *text = PyUnicode_AsUTF8AndSize(value, &size))
      append(key, 'S', text, size);
  } else if (DLTensor tensor; readTensor(value, tensor)) {
    append(key, 'T', &tensor.dtype, 1);
    append(key, 'T', &tensor.device, 1);
    append(key, 'T', tensor.shape, tensor.ndim);
    append(key, 'T', tensor.strides, tensor.strides ? tensor.ndim : 0);
  }
  return !PyErr_Occurred();
}
