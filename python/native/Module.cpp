//===- Module.cpp - attn_mlir._native -------------------------------------===//
//
// The two C APIs as Python functions. _native.pyi documents them.
//
//===----------------------------------------------------------------------===//

#include "Call.h"
#include "Key.h"
#include "Shortcut.h"
#include "Tensor.h"

#include "attn-c/Compiler.h"

#include <cstdlib>

using namespace attn::python;

static constexpr const char *kEntryCapsule = "attn_mlir.entry";
static constexpr const char *kShortcutCapsule = "attn_mlir.shortcut";

/// An "O&" converter from a capsule to a `const AttnEntry *`.
static int readEntry(PyObject *capsule, void *entry) {
  void *pointer = PyCapsule_GetPointer(capsule, kEntryCapsule);
  *static_cast<const AttnEntry **>(entry) = static_cast<AttnEntry *>(pointer);
  return pointer != nullptr;
}

static PyObject *wrapEntry(const AttnEntry *entry) {
  return Py_BuildValue(
      "sN", attnEntryName(entry),
      PyCapsule_New(const_cast<AttnEntry *>(entry), kEntryCapsule, nullptr));
}

static PyObject *wrapType(const AttnType &type) {
  PyObject *shape = makeTuple(type.rank, [&](size_t axis) {
    return PyLong_FromLongLong(type.shape[axis]);
  });
  return Py_BuildValue("(ii)N", type.dtype.code, type.dtype.bits, shape);
}

static PyObject *fingerprint(PyObject *, PyObject *) {
  return PyBytes_FromString(attnCompilerFingerprint());
}

static PyObject *compile(PyObject *, PyObject *args) {
  const char *source = nullptr;
  Py_ssize_t length = 0;
  AttnCompileOptions options = {};
  options.size = sizeof(options);
  if (!PyArg_ParseTuple(args, "y#sp", &source, &length, &options.target,
                        &options.emulate))
    return nullptr;

  AttnArtifact *artifact = nullptr;
  if (raised(withoutGil(
          [&] { return attnCompile(source, length, &options, &artifact); })))
    return nullptr;
  AttnBytes object = attnArtifactObject(artifact);
  PyObject *bytes = PyBytes_FromStringAndSize(
      object.data, static_cast<Py_ssize_t>(object.size));
  attnArtifactDestroy(artifact);
  return bytes;
}

static PyObject *load(PyObject *, PyObject *args) {
  const char *object = nullptr;
  Py_ssize_t size = 0;
  if (!PyArg_ParseTuple(args, "y#", &object, &size))
    return nullptr;

  // The module is never destroyed: a queued launch or a CUDA graph can name its
  // kernels after the last Python reference has gone.
  AttnModule *module = nullptr;
  if (raised(withoutGil(
          [&] { return attnModuleLoadObject(object, size, &module); })))
    return nullptr;
  return makeTuple(attnModuleNumEntries(module), [&](size_t index) {
    return wrapEntry(attnModuleEntry(module, index));
  });
}

static PyObject *gpuTarget(PyObject *, PyObject *args) {
  DLDevice device = {kDLCUDA, 0};
  const char *target = nullptr;
  if (!PyArg_ParseTuple(args, "i", &device.device_id) ||
      raised(attnDeviceTarget(device, &target)))
    return nullptr;
  return PyUnicode_FromString(target);
}

static PyObject *environmentTarget(PyObject *, PyObject *) {
  const char *name = std::getenv("ATTN_TARGET");
  return PyUnicode_DecodeFSDefault(name ? name : "");
}

static PyObject *readsInPlace(PyObject *, PyObject *type) {
  return PyBool_FromLong(isReadInPlace(type));
}

static PyObject *keyOf(PyObject *, PyObject *args) {
  PyObject *arguments = nullptr;
  PyObject *tensorTypes = nullptr;
  int tracksGradients = 0;
  if (!PyArg_ParseTuple(args, "OO!p", &arguments, &PyFrozenSet_Type,
                        &tensorTypes, &tracksGradients))
    return nullptr;
  std::optional<Key> key =
      makeKey(arguments, tensorTypes, tracksGradients != 0);
  if (!key)
    return Py_NewRef(Py_None);
  return Py_BuildValue(
      "y#y#", key->bytes.data(), static_cast<Py_ssize_t>(key->bytes.size()),
      reinterpret_cast<const char *>(key->addresses.data()),
      static_cast<Py_ssize_t>(key->addresses.size() * sizeof(void *)));
}

static PyObject *outputTypes(PyObject *, PyObject *args) {
  const AttnEntry *entry = nullptr;
  PyObject *inputs = nullptr;
  Call call;
  if (!PyArg_ParseTuple(args, "O&O!", readEntry, &entry, &PyTuple_Type,
                        &inputs) ||
      !call.setInputs(inputs))
    return nullptr;

  std::vector<AttnType> types(attnEntryNumOutputs(entry));
  if (raised(attnEntryOutputTypes(entry, call.get(), types.data())))
    return nullptr;
  return makeTuple(types.size(),
                   [&](size_t index) { return wrapType(types[index]); });
}

static PyObject *launch(PyObject *, PyObject *args) {
  const AttnEntry *entry = nullptr;
  PyObject *inputs = nullptr, *outputs = nullptr, *allocate = nullptr,
           *stream = nullptr, *threads = nullptr;
  Call call;
  if (!PyArg_ParseTuple(args, "O&O!O!OOO", readEntry, &entry, &PyTuple_Type,
                        &inputs, &PyList_Type, &outputs, &allocate, &stream,
                        &threads) ||
      !call.setInputs(inputs) || !call.setOutputs(outputs) ||
      !call.launch(entry, allocate, stream, threads))
    return nullptr;
  // Py_RETURN_NONE from the headers of Python 3.12 takes no reference, which
  // older versions need.
  return Py_NewRef(Py_None);
}

static Shortcut *shortcutIn(PyObject *capsule) {
  return static_cast<Shortcut *>(
      PyCapsule_GetPointer(capsule, kShortcutCapsule));
}

static PyObject *takeShortcut(PyObject *capsule, PyObject *addresses) {
  char *bytes = nullptr;
  Py_ssize_t size = 0;
  if (PyBytes_AsStringAndSize(addresses, &bytes, &size) != 0)
    return nullptr;
  return shortcutIn(capsule)->take({bytes, static_cast<size_t>(size)});
}

static PyObject *shortcut(PyObject *, PyObject *args) {
  const AttnEntry *entry = nullptr;
  PyObject *inputs = nullptr, *outputs = nullptr, *places = nullptr,
           *allocators = nullptr, *arrays = nullptr;
  if (!PyArg_ParseTuple(args, "O&O!O!O!O!O", readEntry, &entry, &PyTuple_Type,
                        &inputs, &PyList_Type, &outputs, &PyList_Type, &places,
                        &PyTuple_Type, &allocators, &arrays))
    return nullptr;
  std::unique_ptr<Shortcut> made =
      Shortcut::make(entry, inputs, outputs, places, allocators, arrays);
  if (!made)
    return nullptr;
  Object capsule(PyCapsule_New(made.release(), kShortcutCapsule,
                               [](PyObject *old) { delete shortcutIn(old); }));
  static PyMethodDef take = {"take", takeShortcut, METH_O, nullptr};
  return capsule ? PyCFunction_New(&take, capsule.get()) : nullptr;
}

PyMODINIT_FUNC PyInit__native() { // NOLINT: Python fixes the name.
  static PyMethodDef functions[] = {
      {"fingerprint", fingerprint, METH_NOARGS, nullptr},
      {"compile", compile, METH_VARARGS, nullptr},
      {"load", load, METH_VARARGS, nullptr},
      {"gpu_target", gpuTarget, METH_VARARGS, nullptr},
      {"environment_target", environmentTarget, METH_NOARGS, nullptr},
      {"reads_in_place", readsInPlace, METH_O, nullptr},
      {"key_of", keyOf, METH_VARARGS, nullptr},
      {"output_types", outputTypes, METH_VARARGS, nullptr},
      {"launch", launch, METH_VARARGS, nullptr},
      {"shortcut", shortcut, METH_VARARGS, nullptr},
      {}};
  static PyModuleDef definition = {PyModuleDef_HEAD_INIT,  "attn_mlir._native",
                                   /*m_doc=*/nullptr,
                                   /*m_size=*/0,           functions,
                                   /*m_slots=*/nullptr,
                                   /*m_traverse=*/nullptr,
                                   /*m_clear=*/nullptr,
                                   /*m_free=*/nullptr};
  return PyModuleDef_Init(&definition);
}
