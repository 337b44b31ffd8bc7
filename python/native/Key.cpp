//===- Key.cpp - Telling a repeated call from a new one -------------------===//

#include "Key.h"
#include "Tensor.h"

#include <algorithm>

using namespace attn::python;

/// Arguments may be lists of pairs. The bound stops a list that holds itself.
static constexpr int kMostLevels = 3;

namespace {

/// What comes before a tensor's shape and strides.
struct Header {
  DLDataType dtype;
  DLDevice device;
  int32_t rank, hasStrides, firstAtAddress;
};
static_assert(std::has_unique_object_representations_v<Header>);

/// A method returns false, and may have raised, if its value has no key.
class KeyWriter {
public:
  KeyWriter(PyObject *tensorTypes, bool tracksGradients)
      : tensorTypes(tensorTypes), tracksGradients(tracksGradients) {
    key.bytes.reserve(512);
    key.addresses.reserve(16);
  }

  bool add(PyObject *value, int depth = 0) {
    if (PyTuple_Check(value) || PyList_Check(value))
      return depth < kMostLevels && addSequence(value, depth + 1);

    if (value == Py_None) {
      key.bytes += 'N';
    } else if (PyLong_Check(value)) {
      long long integer = PyLong_AsLongLong(value);
      append(PyBool_Check(value) ? 'B' : 'I', &integer, 1);
    } else if (PyFloat_CheckExact(value)) {
      double real = PyFloat_AsDouble(value);
      append('F', &real, 1);
    } else if (PyUnicode_Check(value)) {
      Py_ssize_t size = 0;
      if (const char *text = PyUnicode_AsUTF8AndSize(value, &size))
        append('S', text, size);
    } else {
      return addTensor(value);
    }
    return !PyErr_Occurred();
  }

  Key key;

private:
  /// A tag and a count come first, so that no two values have the same key.
  template <typename T>
  void append(char tag, const T *items, size_t count) {
    key.bytes += tag;
    appendItems(&count, 1);
    appendItems(items, count);
  }

  template <typename T>
  void appendItems(const T *items, size_t count) {
    key.bytes.append(reinterpret_cast<const char *>(items), count * sizeof(T));
  }

  bool addSequence(PyObject *sequence, int depth) {
    Py_ssize_t size = PySequence_Size(sequence);
    append('L', &size, 1);
    for (Py_ssize_t index = 0; index < size; ++index) {
      Object item(PySequence_GetItem(sequence, index));
      if (!item || !add(item.get(), depth))
        return false;
    }
    return true;
  }

  bool addTensor(PyObject *value) {
    static PyObject *isNegated = PyUnicode_InternFromString("is_neg");
    static PyObject *requiresGrad = PyUnicode_InternFromString("requires_grad");
    auto *type = reinterpret_cast<PyObject *>(Py_TYPE(value));
    DLTensor tensor;
    if (PySet_Contains(tensorTypes, type) != 1 ||
        (tracksGradients &&
         Object(PyObject_GetAttr(value, requiresGrad)).get() != Py_False) ||
        !readTensor(value, tensor))
      return false;
    DLDeviceType device = tensor.device.device_type;
    Object negated(PyObject_CallMethodObjArgs(value, isNegated, nullptr));
    // PyTorch has tensors of zeros that take no memory.
    if (negated.get() != Py_False || !tensor.data ||
        (device != kDLCPU && device != kDLCUDA))
      return false;
    int32_t hasStrides = tensor.strides != nullptr;
    Header header{
        tensor.dtype, tensor.device, tensor.ndim, hasStrides,
        addAddress(static_cast<char *>(tensor.data) + tensor.byte_offset)};
    key.bytes += 'T';
    appendItems(&header, 1);
    appendItems(tensor.shape, tensor.ndim);
    if (hasStrides)
      appendItems(tensor.strides, tensor.ndim);
    return true;
  }

  /// Returns the number of the first tensor that has this address.
  int32_t addAddress(void *address) {
    std::vector<void *> &all = key.addresses;
    all.push_back(address);
    return static_cast<int32_t>(std::find(all.begin(), all.end(), address) -
                                all.begin());
  }

  PyObject *tensorTypes;
  bool tracksGradients;
};

} // namespace

std::optional<Key> attn::python::makeKey(PyObject *arguments,
                                         PyObject *tensorTypes,
                                         bool tracksGradients) {
  KeyWriter writer(tensorTypes, tracksGradients);
  if (writer.add(arguments))
    return std::move(writer.key);
  PyErr_Clear();
  return std::nullopt;
}
