//===- Join.cpp - One module out of several targets' ----------------------===//

#include "Join.h"
#include "runtime/Abi.h"

#include "llvm/IR/IRBuilder.h"
#include "llvm/Linker/Linker.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

using namespace llvm;

Expected<std::unique_ptr<Module>> mlir::attn::joinParts(HostModules parts,
                                                        StringRef symbol) {
  if (parts.size() == 1)
    return std::move(parts.front());

  LLVMContext &context = parts.front()->getContext();
  auto joined = std::make_unique<Module>(symbol, context);
  IRBuilder<> b(context);
  json::Value record =
      json::Object{{"format", ::attn::abi::kFormat}, {"parts", parts.size()}};
  SmallVector<Constant *> pointers{b.CreateGlobalString(
      formatv("{0}", record).str(), "attn.parts", 0, joined.get())};

  for (std::unique_ptr<Module> &part : parts) {
    if (Linker::linkModules(*joined, std::move(part)))
      return createStringError("the targets' code could not be linked");
    // This frees the symbol for the next part.
    GlobalVariable *table = joined->getGlobalVariable(symbol);
    table->setLinkage(GlobalValue::InternalLinkage);
    table->setName("attn.part");
    pointers.push_back(table);
  }

  auto *type = ArrayType::get(b.getPtrTy(), pointers.size());
  GlobalVariable *table = joined->getOrInsertGlobal(symbol, type);
  table->setConstant(true);
  table->setInitializer(ConstantArray::get(type, pointers));
  return joined;
}
