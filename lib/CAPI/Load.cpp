//===- Load.cpp - Linking an object file into the process -----------------===//

#include "attn-c/Compiler.h"
#include "attn/Target/CodeGen.h"
#include "runtime/Abi.h"

#include "llvm/ExecutionEngine/Orc/ExecutionUtils.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"

#include <dlfcn.h>

using namespace llvm;
using namespace llvm::orc;

/// Python loads the runtime privately, so a search of the process would miss
/// it.
static Error defineRuntime(LLJIT &jit) {
  Dl_info runtime;
  if (!dladdr(reinterpret_cast<void *>(&attnRtCheck), &runtime))
    return createStringError("libattn_runtime is not to be found");
  auto symbols = DynamicLibrarySearchGenerator::Load(
      runtime.dli_fname, jit.getDataLayout().getGlobalPrefix());
  if (!symbols)
    return symbols.takeError();
  jit.getMainJITDylib().addGenerator(std::move(*symbols));
  return Error::success();
}

static Expected<ExecutorAddr> link(LLJIT &jit, StringRef object) {
  if (Error error = defineRuntime(jit))
    return error;
  if (Error error =
          jit.addObjectFile(MemoryBuffer::getMemBufferCopy(object, "module")))
    return error;
  return jit.lookup(attn::abi::kDefaultSymbol);
}

static AttnError *moduleError(Error error) {
  return attnErrorCreate(
      AttnErrorModule,
      ("the module cannot be loaded: " + toString(std::move(error))).c_str());
}

AttnError *attnModuleLoadObject(const char *object, size_t size,
                                AttnModule **module) {
  if (!object || !module)
    return attnErrorCreate(
        AttnErrorValue,
        "attnModuleLoadObject needs an object, and a place for the module");
  mlir::attn::initializeBackEnds();
  Expected<std::unique_ptr<LLJIT>> jit =
      LLJITBuilder().setPlatformSetUp(setUpInactivePlatform).create();
  if (!jit)
    return moduleError(jit.takeError());
  if (JITDylibSP process = (*jit)->getProcessSymbolsJITDylib())
    (*jit)->getMainJITDylib().addToLinkOrder(*process);
  Expected<ExecutorAddr> table = link(**jit, StringRef(object, size));
  if (!table)
    return moduleError(table.takeError());
  AttnError *error = attnModuleCreate(
      table->toPtr<const void *const *>(),
      [](void *owner) { delete static_cast<LLJIT *>(owner); }, jit->get(),
      module);
  if (!error)
    std::ignore = jit->release();
  return error;
}
