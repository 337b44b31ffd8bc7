//===- Load.cpp - Linking an object file into the process -----------------===//

#include "attn-c/Compiler.h"
#include "attn/Target/CodeGen.h"
#include "runtime/Abi.h"

#include "llvm/ExecutionEngine/Orc/AbsoluteSymbols.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"

using namespace llvm;
using namespace llvm::orc;

/// Python loads the runtime privately, so a search of the process would miss
/// it.
static Error defineRuntime(LLJIT &jit) {
  SymbolMap symbols;
  auto define = [&](StringRef name, auto *function) {
    symbols[jit.mangleAndIntern(name)] = {ExecutorAddr::fromPtr(function),
                                          JITSymbolFlags::Exported};
  };
  define("attnRtCheck", &attnRtCheck);
  define("attnRtLaunch", &attnRtLaunch);
  define("attnRtMultiprocessors", &attnRtMultiprocessors);
  define("attnRtParallel", &attnRtParallel);
  define("attnRtTensorMap", &attnRtTensorMap);
  return jit.getMainJITDylib().define(absoluteSymbols(std::move(symbols)));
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
