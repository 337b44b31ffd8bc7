//===- Compiler.h - Compiling modules -----------------------------*- C -*-===//
//
// The C API of libattn, which holds the passes and a private copy of LLVM.
// Every function but attnOptMain is thread-safe.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_C_COMPILER_H
#define ATTN_C_COMPILER_H

#include "attn-c/Runtime.h"

#ifdef __cplusplus
extern "C" {
#endif

/// Bytes that belong to the object they came from. A zero follows the last.
typedef struct AttnBytes {
  const char *data;
  size_t size;
} AttnBytes;

typedef struct AttnCompileOptions {
  size_t size;
  /// "cpu", "sm_89", "sm_90a" or "sm_100a", or several with commas between.
  const char *target;
  /// The file that diagnostics name; may be null.
  const char *sourceName;
  /// The symbol that the object exports; null is "attn_module", which
  /// attnModuleOpen and attnModuleLoadObject look for.
  const char *symbol;
  /// If not 0, the module runs its one GPU target in the emulator.
  int32_t emulate;
} AttnCompileOptions;

/// What one compilation produced.
typedef struct AttnArtifact AttnArtifact;

/// Compiles MLIR text or bytecode. Each public function becomes an entry.
ATTN_EXPORT AttnError *attnCompile(const char *source, size_t length,
                                   const AttnCompileOptions *options,
                                   AttnArtifact **artifact);

ATTN_EXPORT void attnArtifactDestroy(AttnArtifact *artifact);

/// A position-independent object file, with the GPU code inside.
ATTN_EXPORT AttnBytes attnArtifactObject(const AttnArtifact *artifact);

/// The PTX of all kernels: a whole PTX module for each GPU target in turn.
ATTN_EXPORT AttnBytes attnArtifactPtx(const AttnArtifact *artifact);

/// A JSON array with an object for each kernel: "name", "target", "threads",
/// "shared_bytes"; for one on the tensor cores "tile" ([queries, keys]) and
/// "products" ("mma.sync", "wgmma" or "tcgen05.mma"); and, where ptxas was
/// found, "registers", "spill_bytes" and "notes" (strings).
ATTN_EXPORT AttnBytes attnArtifactReport(const AttnArtifact *artifact);

/// Links an object file from attnArtifactObject into this process.
ATTN_EXPORT AttnError *attnModuleLoadObject(const char *object, size_t size,
                                            AttnModule **module);

/// Names everything besides the source and target that decides the compiler's
/// output on this machine: its build, the CPU's level and the assembler. A
/// cache puts it in its keys.
ATTN_EXPORT const char *attnCompilerFingerprint(void);

/// The main function of attn-opt.
ATTN_EXPORT int attnOptMain(int argc, char **argv);

#ifdef __cplusplus
}
#endif

#endif // ATTN_C_COMPILER_H
