//===- CodeGen.cpp - From LLVM IR to machine code -------------------------===//

#include "attn/Target/CodeGen.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/Linker/Linker.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/Transforms/Utils/Cloning.h"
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

#ifdef __x86_64__
static constexpr StringLiteral kHostLevels[] = {"x86-64", "x86-64-v3",
                                                "x86-64-v4"};

static StringRef findOwnLevel() {
  static const llvm::StringMap<bool> kFeatures =
      llvm::sys::getHostCPUFeatures();
  auto has = [](std::initializer_list<StringRef> names) {
    return llvm::all_of(names,
                        [](StringRef name) { return kFeatures.lookup(name); });
  };
  if (!has({"avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe"}))
    return "x86-64";
  return has({"avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"})
             ? "x86-64-v4"
             : "x86-64-v3";
}
#else
static constexpr StringLiteral kHostLevels[] = {"generic"};

static StringRef findOwnLevel() { return "generic"; }
#endif

StringRef getHostLevel(const Target &target, bool emulated) {
  if (target.isGpu() && !emulated)
    return kHostLevels[0];
  // Read once, as the compiler's fingerprint is.
  static const std::string kNamed =
      llvm::sys::Process::GetEnv("ATTN_CPU_LEVEL").value_or("");
  return kNamed.empty() ? findOwnLevel() : kNamed;
}

LogicalResult verifyHostLevel(StringRef level, Location location) {
  if (llvm::is_contained(kHostLevels, level))
    return success();
  return emitError(location, "ATTN_CPU_LEVEL must be one of ")
         << llvm::join(ArrayRef(kHostLevels), ", ") << ", but is '"
         << level.str() << "'";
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

namespace {

/// How hard LLVM works on a module.
struct Effort {
  /// Its passes on the IR, as `opt` spells them.
  StringRef passes;
  llvm::CodeGenOptLevel backEnd;
  /// Whether straight-line code is vectorised.
  bool packs = false;
};

} // namespace

static constexpr Effort kGpuKernels = {"default<O2>",
                                       llvm::CodeGenOptLevel::Default, true},
                        kCpuKernels = {"default<O3>",
                                       llvm::CodeGenOptLevel::Aggressive},
                        kModerate = {"default<O1>",
                                     llvm::CodeGenOptLevel::Less},
                        // Its passes take apart the descriptors of memrefs,
                        // which the fast instruction selector refuses.
    kLeast = {"function(early-cse,simplifycfg)", llvm::CodeGenOptLevel::None};

static void optimize(llvm::Module &module, llvm::TargetMachine &machine,
                     const Effort &effort) {
  llvm::PipelineTuningOptions tuning;
  tuning.SLPVectorization = effort.packs;

  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager calls;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(&machine, tuning);
  builder.registerLoopAnalyses(loops);
  builder.registerFunctionAnalyses(functions);
  builder.registerCGSCCAnalyses(calls);
  builder.registerModuleAnalyses(modules);
  builder.crossRegisterProxies(loops, functions, calls, modules);
  llvm::ModulePassManager passes;
  llvm::cantFail(builder.parsePassPipeline(passes, effort.passes));
  passes.run(module, modules);
}

static llvm::Expected<std::string> emit(
    llvm::Module &module, const llvm::Triple &triple, StringRef cpu,
    StringRef features, const Effort &effort, llvm::CodeGenFileType kind,
    function_ref<void()> onceOptimized = [] {}) {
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
      effort.backEnd));
  module.setTargetTriple(triple);
  module.setDataLayout(machine->createDataLayout());
  optimize(module, *machine, effort);
  onceOptimized();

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

/// The host code of a GPU module only checks sizes and launches. An emulated
/// kernel whose lanes work together spends its time in the emulator, so
/// optimising it would cost more than it saves.
static Effort chooseEffort(const llvm::Module &module, const Target &target) {
  if (!target.isGpu())
    return kCpuKernels;
  bool lanesMeet = module.getFunction("attnEmuShuffle") ||
                   module.getFunction("attnEmuBarrierSync");
  return lanesMeet ? kLeast : kModerate;
}

llvm::Expected<std::string>
emitHostObject(llvm::Module &module, const Target &target, bool emulated) {
  if (emulated || !target.isGpu())
    defineRoundingToBFloat(module);
  return emit(module, llvm::Triple(llvm::sys::getProcessTriple()),
              getHostLevel(target, emulated), "", chooseEffort(module, target),
              llvm::CodeGenFileType::ObjectFile);
}

static bool isKernel(const llvm::Function &function) {
  return !function.isDeclaration() &&
         function.getCallingConv() == llvm::CallingConv::PTX_Kernel;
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
    if (!function.isDeclaration() && !isKernel(function))
      function.setLinkage(llvm::GlobalValue::InternalLinkage);
  return llvm::Error::success();
}

/// A memref is passed as all of its sizes and strides, of which a kernel reads
/// few. Without the rest, a short call ends about half a microsecond sooner.
/// Returns the parameters that stay.
static SmallVector<int32_t> dropUnusedParameters(llvm::Function &kernel) {
  SmallVector<int32_t> kept;
  llvm::ValueToValueMapTy dropped;
  for (llvm::Argument &parameter : kernel.args()) {
    if (parameter.use_empty())
      dropped[&parameter] = llvm::PoisonValue::get(parameter.getType());
    else
      kept.push_back(static_cast<int32_t>(parameter.getArgNo()));
  }
  llvm::CloneFunction(&kernel, dropped)->takeName(&kernel);
  kernel.eraseFromParent();
  return kept;
}

llvm::Expected<Ptx> emitPtx(llvm::Module &module, const Target &target) {
  if (llvm::Error error = linkLibdevice(module))
    return error;
  Ptx ptx;
  auto pruneKernels = [&] {
    for (llvm::Function *function :
         llvm::to_vector(llvm::make_pointer_range(module))) {
      std::string name = function->getName().str();
      if (isKernel(*function))
        ptx.parameters[name] = dropUnusedParameters(*function);
    }
  };
  if (llvm::Error error =
          emit(module, llvm::Triple("nvptx64-nvidia-cuda"), target.chip,
               target.features, kGpuKernels,
               llvm::CodeGenFileType::AssemblyFile, pruneKernels)
              .moveInto(ptx.text))
    return error;
  return ptx;
}

} // namespace mlir::attn
