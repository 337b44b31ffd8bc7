//===- Fingerprint.cpp - What decides the compiler's output ---------------===//

#include "attn-c/Compiler.h"
#include "attn/Target/CodeGen.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"

#include <link.h>

using namespace mlir::attn;

/// The linker puts this at the start of the library.
extern "C" __attribute__((visibility("hidden"))) const ElfW(Ehdr) kElfHeader
    asm("__ehdr_start");

/// The library's notes, of which its build ID is one.
static std::string buildNotes() {
  const auto *base = reinterpret_cast<const char *>(&kElfHeader);
  std::string notes;
  for (const ElfW(Phdr) &segment : llvm::ArrayRef(
           reinterpret_cast<const ElfW(Phdr) *>(base + kElfHeader.e_phoff),
           kElfHeader.e_phnum))
    if (segment.p_type == PT_NOTE)
      notes +=
          llvm::toHex(llvm::StringRef(base + segment.p_vaddr, segment.p_memsz));
  return notes;
}

/// Asking ptxas for its version would take longer than a hit in the cache.
static std::string assembler() {
  llvm::sys::fs::file_status file;
  if (llvm::sys::fs::status(findPtxas(), file))
    return "none";
  return llvm::formatv("{0}@{1}", file.getSize(),
                       llvm::sys::toTimeT(file.getLastModificationTime()));
}

const char *attnCompilerFingerprint() {
  static const std::string kFingerprint = llvm::formatv(
      "{0} {1} ptxas:{2}", buildNotes(),
      getHostLevel(*lookUpTarget("cpu"), /*emulated=*/false), assembler());
  return kFingerprint.c_str();
}
