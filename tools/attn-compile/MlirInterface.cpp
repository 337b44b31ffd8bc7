//===- MlirInterface.cpp - Functions that outlined calls reach ------------===//

#include "runtime/Types.h"
#include "tools/attn-compile/Emit.h"

using namespace attn;

/// The interface has no way to return an error. So it ends the process, as a
/// failed `cf.assert` does.
static constexpr const char *kPrologue = R"(
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

extern const void *const attn_module[];
void *attnModuleCreate(const void *const *, void (*)(void *), void *, void **);
void attnModuleDestroy(void *);
const void *attnModuleEntry(const void *, size_t);
void *attnEntryCallWithMemRefs(const void *, const void *const *, void *);
const char *attnErrorMessage(const void *);

static void *module;

static void must(void *error) {
  if (error) {
    fprintf(stderr, "%s\n", attnErrorMessage(error));
    abort();
  }
}

__attribute__((constructor)) static void load(void) {
  must(attnModuleCreate(attn_module, NULL, NULL, &module));
}

__attribute__((destructor)) static void unload(void) {
  attnModuleDestroy(module);
}
)";

static std::string spellInC(const AttnType &type) {
  if (type.kind == AttnValueTensor)
    return "void *";
  if (type.kind == AttnValueFloat)
    return type.dtype.bits == 32 ? "float" : "double";
  return concat("int", int{type.dtype.bits}, "_t");
}

std::string tools::makeMlirInterface(const AttnModule *module) {
  std::ostringstream c;
  c << kPrologue;
  for (size_t i = 0; const AttnEntry *entry = attnModuleEntry(module, i); ++i) {
    std::string name = attnEntryName(entry), addresses;
    if (!isIdentifier(name) || attnEntryNumOutputs(entry) == 0)
      refuse("with --mlir-interface, an entry must have a result and the name "
             "of a C function, but one is ",
             spellSignature(entry));
    c << "\nvoid _mlir_ciface_" << name << "(void *results";
    for (size_t n = 0; const AttnType *type = attnEntryInput(entry, n); ++n) {
      c << ", " << spellInC(*type) << " x" << n;
      addresses += concat(type->kind == AttnValueTensor ? "x" : "&x", n, ", ");
    }
    c << ") {\n  const void *arguments[] = {" << addresses << "NULL};\n"
      << "  must(attnEntryCallWithMemRefs(attnModuleEntry(module, " << i
      << "), arguments, results));\n}\n";
  }
  return c.str();
}
