//===- Compile.cpp - Source text to an object file ------------------------===//

#include "attn-c/Compiler.h"
#include "attn/Conversion/Passes.h"
#include "attn/Pipelines/Pipelines.h"
#include "attn/Target/CodeGen.h"
#include "runtime/Abi.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/IR/LLVMContext.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/SourceMgr.h"

struct AttnArtifact {
  std::string object, ptx, report;
};

namespace mlir::attn {

/// The text in a global of the lowered module; empty if there is none.
static StringRef textOf(ModuleOp module, StringRef symbol) {
  auto global = module.lookupSymbol<LLVM::GlobalOp>(symbol);
  return global ? cast<StringAttr>(*global.getValue()).getValue().drop_back()
                : "";
}

static LogicalResult compile(MLIRContext &context, llvm::SourceMgr &sources,
                             const AttnCompileOptions &given,
                             AttnArtifact &artifact) {
  Location nowhere = UnknownLoc::get(&context);
  const Target *target = findTarget(given.target, nowhere);
  if (!target)
    return failure();
  OwningOpRef<ModuleOp> module = parseSourceFile<ModuleOp>(sources, &context);
  if (!module)
    return failure();

  LowerOptions options;
  options.target = given.target;
  options.symbol = given.symbol ? given.symbol : ::attn::abi::kDefaultSymbol;
  PassManager passes(&context);
  buildLowerPipeline(passes, options);
  if (failed(passes.run(*module)))
    return failure();

  llvm::LLVMContext llvmContext;
  std::unique_ptr<llvm::Module> host =
      translateModuleToLLVMIR(*module, llvmContext);
  if (!host)
    return failure();
  if (llvm::Error error =
          emitHostObject(*host, *target).moveInto(artifact.object))
    return emitError(nowhere, llvm::toString(std::move(error)));
  artifact.ptx = textOf(*module, kPtxSymbol);
  llvm::json::Value record =
      llvm::cantFail(llvm::json::parse(textOf(*module, kRecordSymbol)));
  artifact.report = llvm::formatv("{0}", *record.getAsObject()->get("kernels"));
  return success();
}

} // namespace mlir::attn

using namespace mlir;

AttnError *attnCompile(const char *source, size_t length,
                       const AttnCompileOptions *options,
                       AttnArtifact **artifact) {
  if (!source || !artifact || !options ||
      options->size < sizeof(AttnCompileOptions) || !options->target)
    return attnErrorCreate(AttnErrorValue,
                           "attnCompile needs a source, a place for the "
                           "artifact, and options with a size and a target");
  StringRef text(source, length);
  text.consume_front("\xEF\xBB\xBF");
  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(
      llvm::MemoryBuffer::getMemBufferCopy(
          text, options->sourceName ? options->sourceName : "source"),
      SMLoc());

  DialectRegistry registry;
  mlir::attn::registerDialects(registry);
  MLIRContext context(registry, MLIRContext::Threading::DISABLED);
  context.printOpOnDiagnostic(false);
  std::string diagnostics;
  llvm::raw_string_ostream stream(diagnostics);
  SourceMgrDiagnosticHandler handler(sources, &context, stream);

  auto result = std::make_unique<AttnArtifact>();
  if (failed(mlir::attn::compile(context, sources, *options, *result)))
    return attnErrorCreate(AttnErrorCompile,
                           StringRef(diagnostics).rtrim().str().c_str());
  *artifact = result.release();
  return nullptr;
}

void attnArtifactDestroy(AttnArtifact *artifact) { delete artifact; }

static AttnBytes bytesOf(const std::string &text) {
  return {text.c_str(), text.size()};
}

AttnBytes attnArtifactObject(const AttnArtifact *artifact) {
  return bytesOf(artifact->object);
}
AttnBytes attnArtifactPtx(const AttnArtifact *artifact) {
  return bytesOf(artifact->ptx);
}
AttnBytes attnArtifactReport(const AttnArtifact *artifact) {
  return bytesOf(artifact->report);
}
