//===- Dump.cpp - Saving each level of a compilation ----------------------===//

#include "Dump.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Pass/PassInstrumentation.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/xxhash.h"

namespace mlir::attn {

namespace {

struct AfterEachPass : PassInstrumentation {
  explicit AfterEachPass(std::function<void(StringRef)> action)
      : action(std::move(action)) {}

  void runAfterPass(Pass *pass, Operation *op) override {
    // The inliner runs passes on functions, and a nested pipeline has no name.
    if (isa<ModuleOp, gpu::GPUModuleOp>(op) && !pass->getArgument().empty())
      action(pass->getArgument());
  }

  std::function<void(StringRef)> action;
};

} // namespace

static std::string print(ModuleOp module) {
  std::string text;
  llvm::raw_string_ostream(text) << module << '\n';
  return text;
}

/// The first entry's name, as part of a file's.
static std::string nameOf(ModuleOp module) {
  for (auto function : module.getOps<func::FuncOp>()) {
    if (!function.isPublic())
      continue;
    std::string name = function.getName().take_front(64).str();
    std::replace_if(
        name.begin(), name.end(), [](char c) { return !llvm::isAlnum(c); },
        '_');
    return name;
  }
  return "module";
}

Dump::Dump(ModuleOp module, StringRef target, bool emulated) : module(module) {
  std::string root = llvm::sys::Process::GetEnv("ATTN_DUMP_IR").value_or("");
  if (root.empty())
    return;
  auto digest = static_cast<uint32_t>(llvm::xxh3_64bits(print(module)));
  folder = llvm::formatv("{0}/{1}-{2}{3}-{4:x-8}", root, nameOf(module), target,
                         emulated ? "-emulated" : "", digest);
  if (std::error_code error = llvm::sys::fs::create_directories(folder))
    problem = "'" + folder + "': " + error.message();
  saveIfChanged("source");
}

void Dump::watch(PassManager &passes) {
  if (!folder.empty())
    passes.addInstrumentation(std::make_unique<AfterEachPass>(
        [this](StringRef pass) { saveIfChanged(pass); }));
}

LogicalResult Dump::finish(StringRef ptx) {
  if (!folder.empty() && !ptx.empty())
    write("kernels.ptx", ptx);
  if (problem.empty())
    return success();
  return emitError(UnknownLoc::get(module.getContext()))
         << "ATTN_DUMP_IR must name a folder that can be written, but "
         << problem;
}

void Dump::saveIfChanged(StringRef level) {
  std::string text = print(module);
  if (text == lastText)
    return;
  write(llvm::formatv("{0,0+2}-{1}.mlir", levels++, level), text);
  lastText = std::move(text);
}

void Dump::write(const Twine &name, StringRef text) {
  if (!problem.empty())
    return;
  if (llvm::Error error = llvm::writeToOutput((folder + "/" + name).str(),
                                              [&](raw_ostream &file) {
                                                file << text;
                                                return llvm::Error::success();
                                              }))
    problem = llvm::toString(std::move(error));
}

} // namespace mlir::attn
