//===- KernelsToBinary.cpp - Kernels as PTX and a cubin -------------------===//
//
// Upstream's gpu-module-to-binary needs a CUDA toolkit, gives one form at a
// time and discards what ptxas reports.
//
//===----------------------------------------------------------------------===//

#include "attn/Conversion/Passes.h"
#include "attn/Support/Entries.h"
#include "attn/Target/CodeGen.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/IR/LLVMContext.h"
#include "llvm/IR/Module.h"

namespace mlir::attn {

#define GEN_PASS_DEF_CONVERTKERNELSTOBINARYPASS
#include "attn/Conversion/Passes.h.inc"

static DictionaryAttr reportsOf(Builder &b, const Cubin &cubin) {
  SmallVector<NamedAttribute> kernels;
  for (const auto &[name, report] : cubin.kernels)
    kernels.emplace_back(
        b.getStringAttr(name),
        b.getDictionaryAttr(
            {b.getNamedAttr("registers", b.getI64IntegerAttr(report.registers)),
             b.getNamedAttr("spill_bytes",
                            b.getI64IntegerAttr(report.spillBytes)),
             b.getNamedAttr(
                 "notes", b.getStrArrayAttr(
                              llvm::to_vector_of<StringRef>(report.notes)))}));
  return b.getDictionaryAttr(kernels);
}

static void markLaunches(gpu::GPUModuleOp kernels, const Ptx &ptx) {
  kernels->getParentOp()->walk([&](gpu::LaunchFuncOp launch) {
    if (launch.getKernelModuleName() == kernels.getName())
      launch->setAttr(kParametersAttr,
                      DenseI32ArrayAttr::get(
                          launch.getContext(),
                          ptx.parameters.lookup(launch.getKernelName())));
  });
}

static LogicalResult compile(gpu::GPUModuleOp kernels, const Target &target) {
  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> module =
      translateModuleToLLVMIR(kernels, context);
  if (!module)
    return failure();
  llvm::Expected<Ptx> ptx = emitPtx(*module, target);
  if (!ptx)
    return emitError(kernels.getLoc(), llvm::toString(ptx.takeError()));

  OpBuilder b(kernels);
  auto chip = NVVM::NVVMTargetAttr::get(
      b.getContext(), 3, "nvptx64-nvidia-cuda", target.chip, target.features);
  SmallVector<Attribute> objects;
  if (std::string ptxas = findPtxas(); !ptxas.empty()) {
    llvm::Expected<Cubin> cubin = assemble(ptxas, ptx->text, target);
    if (!cubin)
      return emitError(kernels.getLoc(), llvm::toString(cubin.takeError()));
    objects.push_back(gpu::ObjectAttr::get(chip, gpu::CompilationTarget::Binary,
                                           b.getStringAttr(cubin->bytes),
                                           reportsOf(b, *cubin)));
  }
  objects.push_back(gpu::ObjectAttr::get(chip, gpu::CompilationTarget::Assembly,
                                         b.getStringAttr(ptx->text)));
  gpu::BinaryOp::create(b, kernels.getLoc(), kernels.getName(),
                        /*offloadingHandler=*/nullptr, objects);
  markLaunches(kernels, *ptx);
  kernels.erase();
  return success();
}

namespace {

struct ConvertKernelsToBinary
    : impl::ConvertKernelsToBinaryPassBase<ConvertKernelsToBinary> {
  using ConvertKernelsToBinaryPassBase::ConvertKernelsToBinaryPassBase;

  void runOnOperation() override {
    const Target *gpu = findGpuTarget(target, getOperation().getLoc());
    if (!gpu)
      return signalPassFailure();
    for (auto kernels :
         llvm::to_vector(getOperation().getOps<gpu::GPUModuleOp>()))
      if (failed(compile(kernels, *gpu)))
        return signalPassFailure();
  }
};

} // namespace
} // namespace mlir::attn
