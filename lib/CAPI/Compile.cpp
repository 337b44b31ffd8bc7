//===- Compile.cpp - Source text to an object file ------------------------===//

#include "Dump.h"
#include "Join.h"
#include "attn-c/Compiler.h"
#include "attn/Conversion/Passes.h"
#include "attn/Pipelines/Pipelines.h"
#include "attn/Target/CodeGen.h"
#include "runtime/Abi.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/IR/LLVMContext.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/SourceMgr.h"

struct AttnArtifact {
  std::string object, ptx, report;
};

namespace mlir::attn {

namespace json = llvm::json;

/// The text in a global of the lowered module; empty if there is none.
static StringRef textOf(ModuleOp module, StringRef symbol) {
  auto global = module.lookupSymbol<LLVM::GlobalOp>(symbol);
  return global ? cast<StringAttr>(*global.getValue()).getValue().drop_back()
                : "";
}

/// The targets that `list` names; none after an error.
static SmallVector<const Target *> parseTargets(StringRef list,
                                                Location location) {
  SmallVector<const Target *> targets;
  for (StringRef name : llvm::split(list, ',')) {
    const Target *target = findTarget(name.trim(), location);
    if (!target)
      return {};
    if (llvm::is_contained(targets, target)) {
      emitError(location, "a target must be named once, but ")
          << target->name << " is named twice";
      return {};
    }
    targets.push_back(target);
  }
  return targets;
}

namespace {

/// Lowers one source for one target after another, and joins the results.
class Compilation {
public:
  Compilation(ModuleOp source, const AttnCompileOptions &given)
      : source(source),
        symbol(given.symbol ? given.symbol : ::attn::abi::kDefaultSymbol),
        emulate(given.emulate != 0) {}

  LogicalResult addTarget(const Target &target) {
    OwningOpRef<ModuleOp> module = source.clone();
    LowerOptions options;
    options.target = target.name.str();
    options.symbol = symbol;
    options.emulate = emulate;
    PassManager passes(source.getContext());
    buildLowerPipeline(passes, options);
    Dump dump(*module, target.name, emulate);
    dump.watch(passes);
    if (failed(passes.run(*module)) ||
        failed(dump.finish(textOf(*module, kPtxSymbol))))
      return failure();

    parts.push_back(translateModuleToLLVMIR(*module, llvmContext));
    ptx += textOf(*module, kPtxSymbol);
    addKernels(textOf(*module, kRecordSymbol), target);
    // Host code is emitted once, and only the cpu target's is worth tuning.
    if (!hostTarget || !target.isGpu())
      hostTarget = &target;
    return success(parts.back() != nullptr);
  }

  llvm::Expected<AttnArtifact> finish() && {
    auto joined = joinParts(std::move(parts), symbol);
    if (!joined)
      return joined.takeError();
    llvm::Expected<std::string> object =
        emitHostObject(**joined, *hostTarget, emulate);
    if (!object)
      return object.takeError();
    return AttnArtifact{std::move(*object), std::move(ptx),
                        llvm::formatv("{0}", json::Value(std::move(kernels)))};
  }

private:
  void addKernels(StringRef record, const Target &target) {
    json::Value parsed = llvm::cantFail(json::parse(record));
    for (json::Value &kernel : *parsed.getAsObject()->getArray("kernels")) {
      (*kernel.getAsObject())["target"] = target.name;
      kernels.push_back(std::move(kernel));
    }
  }

  ModuleOp source;
  std::string symbol;
  bool emulate;
  llvm::LLVMContext llvmContext;
  HostModules parts;
  const Target *hostTarget = nullptr;
  std::string ptx;
  json::Array kernels;
};

} // namespace

static LogicalResult compile(MLIRContext &context, llvm::SourceMgr &sources,
                             const AttnCompileOptions &given,
                             AttnArtifact &artifact) {
  Location nowhere = UnknownLoc::get(&context);
  SmallVector<const Target *> targets = parseTargets(given.target, nowhere);
  if (targets.empty())
    return failure();
  if (given.emulate && (targets.size() > 1 || !targets.front()->isGpu()))
    return emitError(nowhere, "the emulator runs one GPU target, but the ")
           << "target is '" << given.target << "'";
  OwningOpRef<ModuleOp> module = parseSourceFile<ModuleOp>(sources, &context);
  if (!module)
    return failure();
  for (StringRef name : {StringRef(kRecordSymbol), StringRef(kPtxSymbol)})
    if (Operation *taken = module->lookupSymbol(name))
      return emitError(taken->getLoc(), "the name @")
             << name
             << " is the compiler's own; give the MLIR from before "
                "--attn-lower";

  Compilation compilation(*module, given);
  for (const Target *target : targets)
    if (failed(compilation.addTarget(*target)))
      return failure();
  if (llvm::Error error = std::move(compilation).finish().moveInto(artifact))
    return emitError(nowhere, llvm::toString(std::move(error)));
  return success();
}

} // namespace mlir::attn

using namespace mlir;

/// A caller built against a later header passes a longer struct. That is fine
/// as long as it uses none of the new fields.
static bool setsLaterField(const AttnCompileOptions &options) {
  StringRef bytes(reinterpret_cast<const char *>(&options), options.size);
  return bytes.find_first_not_of('\0', sizeof options) != StringRef::npos;
}

AttnError *attnCompile(const char *source, size_t length,
                       const AttnCompileOptions *options,
                       AttnArtifact **artifact) {
  if (!source || !artifact || !options ||
      options->size < sizeof(AttnCompileOptions) || !options->target)
    return attnErrorCreate(AttnErrorValue,
                           "attnCompile needs a source, a place for the "
                           "artifact, and options with a size and a target");
  if (setsLaterField(*options))
    return attnErrorCreate(
        AttnErrorValue, "AttnCompileOptions sets a field from a later release");
  if (options->symbol && !*options->symbol)
    return attnErrorCreate(AttnErrorValue,
                           "the symbol must not be empty; null is the default");

  // Some editors start a file with a byte order mark, which MLIR's lexer
  // refuses.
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
