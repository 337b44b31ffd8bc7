//===- Tensor.cpp - Reading tensors from Python objects -------------------===//

#include "Tensor.h"

#include <utility>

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

static const ExchangeTable *lookUpExchangeTable(PyObject *type) {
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

/// Remembers the last type that had one. A table lasts as long as the process.
static const ExchangeTable *findExchangeTable(PyObject *type) {
  static PyObject *lastType = nullptr;
  static const ExchangeTable *lastTable = nullptr;
  if (type == lastType)
    return lastTable;
  const ExchangeTable *table = lookUpExchangeTable(type);
  if (table) {
    lastTable = table;
    Py_DecRef(std::exchange(lastType, Py_NewRef(type)));
  }
  return table;
}

/// PyTorch adds a view's offset to the null address of storage that has been
/// freed. This takes it off again, so that the runtime refuses the tensor.
static void clearAddressIfFreed(PyObject *object, DLTensor &tensor) {
  // No offset is this large and nearly every address is, which saves the call.
  constexpr uint64_t kLargestOffset = uint64_t{1} << 40;
  auto address = reinterpret_cast<uintptr_t>(tensor.data);
  if (address == 0 || address > kLargestOffset)
    return;

  static PyObject *method = PyUnicode_InternFromString("storage_offset");
  Object offset(PyObject_CallMethodObjArgs(object, method, nullptr));
  uint64_t elements = offset ? PyLong_AsUnsignedLongLong(offset.get()) : 0;
  if (PyErr_Occurred())
    PyErr_Clear(); // Other libraries' tensors have no such method.
  else if (address == elements * (tensor.dtype.bits / 8))
    tensor.data = nullptr;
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
  if (const ExchangeTable *table = findExchangeTable(type)) {
    if (table->exportBorrowed(object, &tensor) != 0)
      return false;
    clearAddressIfFreed(object, tensor);
    return true;
  }
  PyErr_Format(PyExc_TypeError, "a tensor must support DLPack 0 or 1, got a %R",
               type);
  return false;
}
