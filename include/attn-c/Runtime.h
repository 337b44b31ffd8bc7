//===- Runtime.h - Running compiled modules -----------------------*- C -*-===//
//
// The C API of libattn_runtime. It needs neither LLVM nor, until a GPU module
// is launched, the CUDA driver. Every function is thread-safe. A launch neither
// allocates device memory nor synchronises: the caller owns the outputs, the
// workspace and the stream.
//
// A struct that can grow starts with `size`, which the caller sets to its
// sizeof.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_C_RUNTIME_H
#define ATTN_C_RUNTIME_H

// An install tree has a copy beside this file.
#include "dlpack/dlpack.h"

#include <stddef.h>
#include <stdint.h>

#define ATTN_EXPORT __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

//===----------------------------------------------------------------------===//
// Errors
//===----------------------------------------------------------------------===//

/// A function that can fail returns null, or an error that the caller destroys.
typedef struct AttnError AttnError;

typedef enum AttnErrorCode {
  /// An argument has the wrong kind or element type.
  AttnErrorType = 1,
  /// An argument has the wrong rank, shape, device or value.
  AttnErrorValue = 2,
  /// A module is damaged, from a later release, or for another processor.
  AttnErrorModule = 3,
  /// The GPU or its driver is missing, or reported a failure.
  AttnErrorDevice = 4,
  /// The compiler refused the source. The message holds its diagnostics.
  AttnErrorCompile = 5,
  /// The host has run out of memory or threads.
  AttnErrorHost = 6,
} AttnErrorCode;

ATTN_EXPORT AttnError *attnErrorCreate(AttnErrorCode code, const char *message);
ATTN_EXPORT AttnErrorCode attnErrorCode(const AttnError *error);
ATTN_EXPORT const char *attnErrorMessage(const AttnError *error);
ATTN_EXPORT void attnErrorDestroy(AttnError *error);

//===----------------------------------------------------------------------===//
// Modules
//===----------------------------------------------------------------------===//

typedef struct AttnModule AttnModule;

/// A public function of a module. It lives as long as the module.
typedef struct AttnEntry AttnEntry;

/// Opens a shared library that attn-compile wrote.
ATTN_EXPORT AttnError *attnModuleOpen(const char *path, AttnModule **module);

/// Wraps a module that is already in memory. `table` is the one symbol that its
/// object file exports. On success, `release(owner)` is called when the module
/// is destroyed; `release` may be null.
ATTN_EXPORT AttnError *attnModuleCreate(const void *const *table,
                                        void (*release)(void *), void *owner,
                                        AttnModule **module);

/// No call of the module may be in progress. Kernels that are queued, or
/// captured in a graph, stay valid.
ATTN_EXPORT void attnModuleDestroy(AttnModule *module);

ATTN_EXPORT size_t attnModuleNumTargets(const AttnModule *module);

/// A target that the module was compiled for, such as "cpu" or "sm_90a"; null
/// past the last.
ATTN_EXPORT const char *attnModuleTarget(const AttnModule *module,
                                         size_t index);

/// The target whose code a call with tensors on `device` runs: the module's
/// best of those that the device can run. An error if there is none.
ATTN_EXPORT AttnError *attnModuleDeviceTarget(const AttnModule *module,
                                              DLDevice device,
                                              const char **target);

/// Whether the module runs its GPU target in the emulator, on CPU tensors.
ATTN_EXPORT int32_t attnModuleIsEmulated(const AttnModule *module);

ATTN_EXPORT size_t attnModuleNumEntries(const AttnModule *module);

/// The entry at `index`, or null past the last.
ATTN_EXPORT const AttnEntry *attnModuleEntry(const AttnModule *module,
                                             size_t index);

ATTN_EXPORT AttnError *attnModuleFindEntry(const AttnModule *module,
                                           const char *name,
                                           const AttnEntry **entry);

//===----------------------------------------------------------------------===//
// Calls
//===----------------------------------------------------------------------===//

typedef enum AttnValueKind {
  AttnValueTensor = 0,
  AttnValueInteger = 1,
  AttnValueFloat = 2,
} AttnValueKind;

/// One input of an entry. An `i1` scalar is the integer 0 or 1.
typedef struct AttnValue {
  AttnValueKind kind;
  union {
    const DLTensor *tensor;
    int64_t integer;
    double real;
  } as;
} AttnValue;

enum { AttnMaxRank = 8, AttnDynamic = -1, AttnWorkspaceAlignment = 256 };

/// The type of an input or output.
typedef struct AttnType {
  AttnValueKind kind;
  DLDataType dtype;
  int32_t rank;
  int64_t shape[AttnMaxRank];
} AttnType;

ATTN_EXPORT const char *attnEntryName(const AttnEntry *entry);
ATTN_EXPORT size_t attnEntryNumInputs(const AttnEntry *entry);
ATTN_EXPORT size_t attnEntryNumOutputs(const AttnEntry *entry);

/// Declared types, with AttnDynamic for a run-time size; null past the last.
ATTN_EXPORT const AttnType *attnEntryInput(const AttnEntry *entry,
                                           size_t index);
ATTN_EXPORT const AttnType *attnEntryOutput(const AttnEntry *entry,
                                            size_t index);

typedef struct AttnCall {
  size_t size;
  const AttnValue *inputs;
  size_t numInputs;
  /// Outputs may have any strides that do not make elements overlap. They share
  /// no memory with each other or with the inputs.
  const DLTensor *outputs;
  size_t numOutputs;
  /// Scratch memory on the tensors' device, aligned to AttnWorkspaceAlignment.
  void *workspace;
  size_t workspaceBytes;
  /// A CUstream. The cpu target ignores it.
  void *stream;
  /// The most threads that the cpu target uses; 0 is one for each core.
  int32_t numThreads;
} AttnCall;

/// Checks the inputs of `call` and writes the type of each output, with all its
/// sizes, to `outputs`. It reads no tensor's data, leaves devices unchecked and
/// needs no GPU.
ATTN_EXPORT AttnError *attnEntryOutputTypes(const AttnEntry *entry,
                                            const AttnCall *call,
                                            AttnType *outputs);

/// The workspace that `call` needs. It depends on sizes, strides and alignment,
/// since a tensor that the hardware cannot address is copied there. Where
/// `call->outputs` is null they are taken to be row-major and aligned. It reads
/// no tensor's data, and asks about their device only if the module has several
/// targets.
ATTN_EXPORT AttnError *attnEntryWorkspaceBytes(const AttnEntry *entry,
                                               const AttnCall *call,
                                               size_t *bytes);

/// Checks `call` and runs it: to completion on the CPU, or queued on
/// `call->stream` of the tensors' device. A refused call writes nothing.
ATTN_EXPORT AttnError *attnEntryLaunch(const AttnEntry *entry,
                                       const AttnCall *call);

/// Describes the kernels that `call` would queue, for a host that launches the
/// module's PTX by itself: JSON, which the caller frees. It is for one of the
/// module's GPU targets on a GPU with that many multiprocessors. It takes
/// `call` as attnEntryWorkspaceBytes does, and needs no GPU.
ATTN_EXPORT AttnError *attnEntryDescribeLaunches(const AttnEntry *entry,
                                                 const AttnCall *call,
                                                 const char *target,
                                                 int32_t multiprocessors,
                                                 char **json);

/// Runs an entry on host memory, as MLIR's C interface would call it.
/// `arguments` points to each input's memref descriptor or scalar. `results` is
/// filled with a descriptor for each output, whose memory comes from malloc.
ATTN_EXPORT AttnError *attnEntryCallWithMemRefs(const AttnEntry *entry,
                                                const void *const *arguments,
                                                void *results);

//===----------------------------------------------------------------------===//
// Devices
//===----------------------------------------------------------------------===//

/// The number of CUDA devices; 0 where there is no driver.
ATTN_EXPORT int32_t attnDeviceCount(void);

/// The best target for `device`, or an error if there is none. It is never
/// "sm_100a", which has not run on hardware and must be asked for.
ATTN_EXPORT AttnError *attnDeviceTarget(DLDevice device, const char **target);

/// Whether `device` exists and can run code for `target`.
ATTN_EXPORT int32_t attnDeviceRuns(DLDevice device, const char *target);

#ifdef __cplusplus
}
#endif

#endif // ATTN_C_RUNTIME_H
