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

static const ExchangeTable *findExchangeTable(PyObject *type) {
  static PyObject *attribute =
      PyUnicode_InternFromString("__dlpack_c_exchange_api__");
  Object capsule(PyObject_GetAttr(type, attribute));
  if (!capsule) {
    PyErr_Clear();
    return nullptr;
  }
  auto *table = open<ExchangeTable>(capsule.get(), "dlpack_exchange_api");
  bool usable = table && table->version.major == 1 && table->exportBorrowed;
  return usable ? table : nullptr;
}

bool attn::python::isReadInPlace(PyObject *type) {
  return findExchangeTable(type) != nullptr;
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
  auto *type = reinterpret_cast<PyObject *>(Py_TYPE(object));
  if (const ExchangeTable *table = findExchangeTable(type))
    return table->exportBorrowed(object, &tensor) == 0;
  PyErr_Format(PyExc_TypeError, "a tensor must support DLPack 0 or 1, got a %R",
               type);
  return false;
}
