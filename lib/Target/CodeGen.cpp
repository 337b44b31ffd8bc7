//===- CodeGen.cpp - From LLVM IR to machine code -------------------------===//

#include "attn/Target/CodeGen.h"

#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/Linker/Linker.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Passes/StandardInstrumentations.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/Transforms/Utils/ModuleUtils.h"

#include <mutex>

asm(".pushsection .rodata\n"
    ".balign 4\n"
    "attnLibdeviceBegin: .incbin \"" ATTN_LIBDEVICE "\"\n"
    "attnLibdeviceEnd:\n"
    ".popsection");
extern "C" __attribute__((visibility("hidden")))
const char attnLibdeviceBegin[],
    attnLibdeviceEnd[];

namespace mlir::attn {

StringRef getHostLevel(const Target &target, bool emulated) {
#ifdef __x86_64__
  static const llvm::StringMap<bool> kFeatures =
      llvm::sys::getHostCPUFeatures();
  auto has = [](std::initializer_list<StringRef> names) {
    return llvm::all_of(names,
                        [](StringRef name) { return kFeatures.lookup(name); });
  };
  if ((target.isGpu() && !emulated) ||
      !has({"avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe"}))
    return "x86-64";
  return has({"avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"})
             ? "x86-64-v4"
             : "x86-64-v3";
#else
  return "generic";
#endif
}

void initializeBackEnds() {
  static std::once_flag once;
  std::call_once(once, [] {
    llvm::InitializeNativeTarget();
    llvm::InitializeNativeTargetAsmPrinter();
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
  });
}

/// MLIR's makeOptimizingTransformer would do, but that it ignores `optnone`.
static void optimize(llvm::Module &module, llvm::TargetMachine &machine,
                     llvm::OptimizationLevel level) {
  llvm::PassInstrumentationCallbacks callbacks;
  llvm::OptNoneInstrumentation optNone(/*DebugLogging=*/false);
  optNone.registerCallbacks(callbacks);
  llvm::PipelineTuningOptions tuning;
  tuning.SLPVectorization = level.getSpeedupLevel() > 1;

  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager calls;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(&machine, tuning, std::nullopt, &callbacks);
  builder.registerLoopAnalyses(loops);
  builder.registerFunctionAnalyses(functions);
  builder.registerCGSCCAnalyses(calls);
  builder.registerModuleAnalyses(modules);
  builder.crossRegisterProxies(loops, functions, calls, modules);
  builder.buildPerModuleDefaultPipeline(level).run(module, modules);
}

static llvm::Expected<std::string> emit(llvm::Module &module,
                                        const llvm::Triple &triple,
                                        StringRef cpu, StringRef features,
                                        llvm::OptimizationLevel level,
                                        llvm::CodeGenFileType kind) {
  initializeBackEnds();
  std::string problem;
  const llvm::Target *backEnd =
      llvm::TargetRegistry::lookupTarget(triple, problem);
  if (!backEnd)
    return llvm::createStringError(problem);
  llvm::TargetOptions options;
  options.AllowFPOpFusion = llvm::FPOpFusion::Fast;
  std::unique_ptr<llvm::TargetMachine> machine(backEnd->createTargetMachine(
      triple, cpu, features, options, llvm::Reloc::PIC_, std::nullopt,
      *llvm::CodeGenOpt::getLevel(static_cast<int>(level.getSpeedupLevel()))));
  module.setTargetTriple(triple);
  module.setDataLayout(machine->createDataLayout());
  optimize(module, *machine, level);

  SmallString<0> bytes;
  llvm::raw_svector_ostream stream(bytes);
  llvm::legacy::PassManager passes;
  if (machine->addPassesToEmitFile(passes, stream, nullptr, kind))
    return llvm::createStringError("LLVM cannot emit code for " + triple.str());
  passes.run(module);
  return std::string(bytes);
}

/// LLVM calls this function even to select between two bf16 values, and only
/// GCC 13 and later have it.
static void defineRoundingToBFloat(llvm::Module &module) {
  llvm::IRBuilder<> b(module.getContext());
  auto *function = llvm::Function::Create(
      llvm::FunctionType::get(b.getBFloatTy(), b.getFloatTy(),
                              /*isVarArg=*/false),
      llvm::GlobalValue::WeakAnyLinkage, "__truncsfbf2", module);
  function->setVisibility(llvm::GlobalValue::HiddenVisibility);
  llvm::appendToCompilerUsed(module, function);
  b.SetInsertPoint(llvm::BasicBlock::Create(b.getContext(), "", function));
  llvm::Value *x = function->getArg(0),
              *bits = b.CreateBitCast(x, b.getInt32Ty());
  llvm::Value *odd = b.CreateAnd(b.CreateLShr(bits, 16), 1);
  llvm::Value *rounded =
      b.CreateAdd(bits, b.CreateAdd(odd, b.getInt32(0x7FFF)));
  rounded = b.CreateSelect(b.CreateFCmpUNO(x, x), b.CreateOr(bits, 0x400000),
                           rounded);
  b.CreateRet(
      b.CreateBitCast(b.CreateTrunc(b.CreateLShr(rounded, 16), b.getInt16Ty()),
                      b.getBFloatTy()));
}

/// A kernel for the tensor cores is unrolled into thousands of instructions,
/// and spends its time in the emulator: optimising it would cost more than it
/// saves.
static void leaveUnrolledKernelsAlone(llvm::Module &module) {
  constexpr unsigned kUnrolled = 1500;
  for (llvm::Function &function : module) {
    if (function.getInstructionCount() < kUnrolled)
      continue;
    function.addFnAttr(llvm::Attribute::NoInline);
    function.addFnAttr(llvm::Attribute::OptimizeNone);
  }
}

llvm::Expected<std::string>
emitHostObject(llvm::Module &module, const Target &target, bool emulated) {
  if (emulated)
    leaveUnrolledKernelsAlone(module);
  if (emulated || !target.isGpu())
    defineRoundingToBFloat(module);
  // The host code of a GPU module only checks sizes and launches.
  return emit(module, llvm::Triple(llvm::sys::getProcessTriple()),
              getHostLevel(target, emulated), "",
              target.isGpu() ? llvm::OptimizationLevel::O1
                             : llvm::OptimizationLevel::O3,
              llvm::CodeGenFileType::ObjectFile);
}

static llvm::Error linkLibdevice(llvm::Module &module) {
  StringRef bitcode(attnLibdeviceBegin, attnLibdeviceEnd - attnLibdeviceBegin);
  auto libdevice =
      llvm::getLazyBitcodeModule({bitcode, "libdevice"}, module.getContext());
  if (!libdevice)
    return libdevice.takeError();
  (*libdevice)->setTargetTriple(module.getTargetTriple());
  (*libdevice)->setDataLayout(module.getDataLayout());
  if (llvm::Linker::linkModules(module, std::move(*libdevice),
                                llvm::Linker::LinkOnlyNeeded))
    return llvm::createStringError("libdevice could not be linked");
  for (llvm::Function &function : module)
    if (!function.isDeclaration() &&
        function.getCallingConv() != llvm::CallingConv::PTX_Kernel)
      function.setLinkage(llvm::GlobalValue::InternalLinkage);
  return llvm::Error::success();
}

llvm::Expected<std::string> emitPtx(llvm::Module &module,
                                    const Target &target) {
  if (llvm::Error error = linkLibdevice(module))
    return error;
  return emit(module, llvm::Triple("nvptx64-nvidia-cuda"), target.chip,
              target.features, llvm::OptimizationLevel::O2,
              llvm::CodeGenFileType::AssemblyFile);
}

} // namespace mlir::attn
