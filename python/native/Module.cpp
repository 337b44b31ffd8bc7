//===- Module.cpp - attn_mlir._native -------------------------------------===//
//
// The two C APIs as Python functions. _native.pyi documents them.
//
//===----------------------------------------------------------------------===//

#include "Call.h"
#include "Key.h"
#include "Tensor.h"

#include "attn-c/Compiler.h"

#include <cstdlib>

using namespace attn::python;

static constexpr const char *kEntryCapsule = "attn_mlir.entry";
static constexpr const char *kCallCapsule = "attn_mlir.call";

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
  PyObject *addresses = makeTuple(key->addresses.size(), [&](size_t index) {
    return PyLong_FromVoidPtr(key->addresses[index]);
  });
  return Py_BuildValue("y#N", key->bytes.data(),
                       static_cast<Py_ssize_t>(key->bytes.size()), addresses);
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

static PyObject *start(const AttnEntry *entry, Call &call, PyObject *allocate,
                       PyObject *stream, int numThreads) {
  call.setExecutor(PyLong_AsVoidPtr(stream), numThreads);
  if (PyErr_Occurred() || !call.allocateWorkspace(entry, allocate) ||
      raised(withoutGil([&] { return attnEntryLaunch(entry, call.get()); })))
    return nullptr;
  // Py_RETURN_NONE from the headers of Python 3.12 takes no reference, which
  // older versions need.
  return Py_NewRef(Py_None);
}

static PyObject *launch(PyObject *, PyObject *args) {
  const AttnEntry *entry = nullptr;
  PyObject *inputs = nullptr;
  PyObject *outputs = nullptr;
  PyObject *allocate = nullptr;
  PyObject *stream = nullptr;
  int numThreads = 0;
  Call call;
  if (!PyArg_ParseTuple(args, "O&O!O!OOi", readEntry, &entry, &PyTuple_Type,
                        &inputs, &PyList_Type, &outputs, &allocate, &stream,
                        &numThreads) ||
      !call.setInputs(inputs) || !call.setOutputs(outputs))
    return nullptr;
  return start(entry, call, allocate, stream, numThreads);
}

static Call *callIn(PyObject *capsule) {
  return static_cast<Call *>(PyCapsule_GetPointer(capsule, kCallCapsule));
}

static PyObject *modelOf(PyObject *, PyObject *args) {
  PyObject *inputs = nullptr;
  PyObject *outputs = nullptr;
  auto call = std::make_unique<Call>();
  if (!PyArg_ParseTuple(args, "O!O!", &PyTuple_Type, &inputs, &PyList_Type,
                        &outputs) ||
      !call->setInputs(inputs) || !call->setOutputs(outputs))
    return nullptr;
  call->keepLayouts();
  return PyCapsule_New(call.release(), kCallCapsule,
                       [](PyObject *capsule) { delete callIn(capsule); });
}

static PyObject *launchLike(PyObject *, PyObject *args) {
  const AttnEntry *entry = nullptr;
  PyObject *capsule = nullptr;
  PyObject *addresses = nullptr;
  PyObject *allocate = nullptr;
  PyObject *stream = nullptr;
  int numThreads = 0;
  if (!PyArg_ParseTuple(args, "O&OO!OOi", readEntry, &entry, &capsule,
                        &PyList_Type, &addresses, &allocate, &stream,
                        &numThreads))
    return nullptr;
  const Call *model = callIn(capsule);
  Call call;
  if (!model || !call.setLike(*model, addresses))
    return nullptr;
  return start(entry, call, allocate, stream, numThreads);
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
      {"model_of", modelOf, METH_VARARGS, nullptr},
      {"launch_like", launchLike, METH_VARARGS, nullptr},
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
