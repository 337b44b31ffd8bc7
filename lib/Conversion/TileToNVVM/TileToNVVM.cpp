//===- TileToNVVM.cpp - A tile program as the code of one thread ----------===//

#include "Fragment.h"
#include "attn/Conversion/Passes.h"
#include "attn/Dialect/Ptx/IR/Ptx.h"
#include "attn/Support/Simplify.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SCF/Transforms/Patterns.h"

namespace mlir::attn {

#define GEN_PASS_DEF_CONVERTTILETONVVMPASS
#include "attn/Conversion/Passes.h.inc"

using namespace tile;

static constexpr StringLiteral kSharedSymbol = "shared_memory";

/// The most rows of a TMA box, and the most columns of a product.
static constexpr int64_t kLargestSide = 256;

static bool isSupported(Type type, int64_t warpgroups) {
  if (auto ring = dyn_cast<RingType>(type))
    type = ring.getSlot();
  if (auto pending = dyn_cast<PendingType>(type))
    type = pending.getResult();
  if (auto shared = dyn_cast<SharedType>(type))
    return !shared.getElement().isF32() && shared.getRows() % 16 == 0 &&
           shared.getRows() <= kLargestSide && shared.getColumns() % 16 == 0;
  auto regs = dyn_cast<RegsType>(type);
  if (!regs)
    return true;
  bool isF32 = regs.getElement().isF32();
  return regs.getSplit() == Split::Rows &&
         regs.getRows() == warpgroups * kRowsPerWarpgroup &&
         regs.getColumns() <= kLargestSide &&
         (regs.getColumns() % (isF32 ? 8 : 16) == 0 ||
          (isF32 && regs.getColumns() == 1));
}

static bool isSupported(Operation *op) {
  auto isCopyable = [](TypedValue<MemRefType> memory) {
    auto argument = dyn_cast<BlockArgument>(memory);
    return argument &&
           isa<gpu::GPUFuncOp>(argument.getOwner()->getParentOp()) &&
           memory.getType().getRank() <= 5 &&
           !memory.getType().getElementType().isF32();
  };
  for (Value operand : op->getOperands())
    if (isa<RingType>(operand.getType()) && !operand.getDefiningOp<RingOp>())
      return false;
  if (auto ring = dyn_cast<RingOp>(op))
    return ring.getSlots() && ring.getBarriers();
  if (auto fill = dyn_cast<FillOp>(op))
    return isCopyable(fill.getSource());
  if (auto store = dyn_cast<StoreOp>(op))
    return !store.getAdd() && !store.getStaged() &&
           isCopyable(store.getTarget());
  if (auto start = dyn_cast<StartOp>(op))
    return !start.getTransposeA();
  return !isa<ItemsOp, LoadOp, MatmulOp, ShareOp>(op);
}

/// The dialect can say more than this lowering takes.
static LogicalResult verifySupported(gpu::GPUFuncOp function) {
  int64_t warpgroups =
      function->getAttrOfType<IntegerAttr>(kWarpgroupsAttr).getInt();
  if (warpgroups != 2 && warpgroups != 3)
    return function.emitError("needs 2 or 3 warpgroups, not ") << warpgroups;
  if (!function->hasAttrOfType<IntegerAttr>(kSharedBytesAttr) ||
      !llvm::hasSingleElement(function.getOps<RolesOp>()))
    return function.emitError("must be specialised and allocated first");
  WalkResult walk = function.walk([&](Operation *op) -> WalkResult {
    for (Type type : op->getResultTypes())
      if (!isSupported(type, warpgroups))
        return op->emitOpError(
                   "gives a tile that has no layout on this target: ")
               << type;
    if (!isSupported(op))
      return op->emitOpError("has no lowering in this form");
    return WalkResult::advance();
  });
  return failure(walk.wasInterrupted());
}

/// The address of dynamic shared memory, at the start of `function`.
static Value addressOfShared(gpu::GPUFuncOp function) {
  auto module = function->getParentOfType<gpu::GPUModuleOp>();
  auto global = module.lookupSymbol<LLVM::GlobalOp>(kSharedSymbol);
  auto builder =
      ImplicitLocOpBuilder::atBlockBegin(function.getLoc(), module.getBody());
  if (!global)
    global = LLVM::GlobalOp::create(
        builder, LLVM::LLVMArrayType::get(builder.getI8Type(), 0),
        /*isConstant=*/false, LLVM::Linkage::External, kSharedSymbol,
        Attribute(), /*alignment=*/8 * SharedType::kRowBytes,
        static_cast<unsigned>(NVVM::NVVMMemorySpace::Shared));
  builder.setInsertionPointToStart(&function.front());
  return LLVM::AddressOfOp::create(builder, global);
}

static LogicalResult convertType(Type type, SmallVectorImpl<Type> &parts) {
  Type i32 = IntegerType::get(type.getContext(), 32);
  if (auto pending = dyn_cast<PendingType>(type))
    type = pending.getResult();
  if (auto regs = dyn_cast<RegsType>(type); regs && regs.getElement().isF32())
    parts.append(Fragment(regs).size(), regs.getElement());
  else if (regs)
    parts.append(Fragment(regs).size() / 2, i32);
  else if (isa<SharedType>(type))
    parts.append(2, i32);
  else if (!isa<RingType>(type))
    parts.push_back(type);
  return success();
}

static LogicalResult convertBody(Kernel &kernel) {
  MLIRContext *context = kernel.function.getContext();
  TypeConverter converter;
  converter.addConversion(convertType);
  ConversionTarget target(*context);
  target.addIllegalDialect<TileDialect>();
  target.markUnknownOpDynamicallyLegal([](Operation *) { return true; });
  RewritePatternSet patterns(context);
  scf::populateSCFStructuralTypeConversionsAndLegality(converter, patterns,
                                                       target);
  for (auto populate :
       {populateFragmentPatterns, populateProductPatterns, populateRingPatterns,
        populateRolePatterns, populateStorePatterns})
    populate(patterns, converter, kernel);
  return applyPartialConversion(kernel.function, target, std::move(patterns));
}

static void updateLaunch(gpu::LaunchFuncOp launch, const Kernel &kernel,
                         int64_t sharedBytes) {
  Emitter e(launch);
  for (auto [key, argument] : kernel.tensorMaps) {
    auto memory =
        cast<TypedValue<MemRefType>>(launch.getKernelOperand(key.first));
    SmallVector<int64_t> box(memory.getType().getRank() - 2, 1);
    box.append({key.second, SharedType::kRowBytes / 2});
    launch.getKernelOperandsMutable().append(
        ptx::TensorMapOp::create(e, argument.getType(), memory, box)
            .getResult());
  }
  launch.getBlockSizeXMutable().assign(e.index(kernel.getThreads()));
  launch.getDynamicSharedMemorySizeMutable().assign(e.i32(sharedBytes));
}

static LogicalResult convertKernel(gpu::GPUFuncOp function, ModuleOp module) {
  if (failed(verifySupported(function)))
    return failure();
  Kernel kernel(function, addressOfShared(function));
  initializeRings(kernel, *function.getOps<RolesOp>().begin());
  if (failed(convertBody(kernel)))
    return failure();
  eliminateCommonSubexpressions(function);

  Builder b(function);
  int64_t sharedBytes =
      function->getAttrOfType<IntegerAttr>(kSharedBytesAttr).getInt();
  for (StringRef name : {kWarpgroupsAttr, kTakeTurnsAttr, kSharedBytesAttr})
    function->removeAttr(name);
  function.setType(b.getFunctionType(function.front().getArgumentTypes(), {}));
  function->setAttr(
      ptx::kTensorMapsAttr,
      b.getI64IntegerAttr(static_cast<int64_t>(kernel.tensorMaps.size())));
  // Without both of these, ptxas ignores setmaxnreg.
  function->setAttr(NVVM::NVVMDialect::getReqntidAttrName(),
                    b.getDenseI32ArrayAttr(
                        {static_cast<int32_t>(kernel.getThreads()), 1, 1}));
  function->setAttr(NVVM::NVVMDialect::getMinctasmAttrName(),
                    b.getI32IntegerAttr(1));

  module.walk([&](gpu::LaunchFuncOp launch) {
    if (SymbolTable::lookupSymbolIn(module, launch.getKernel()) == function)
      updateLaunch(launch, kernel, sharedBytes);
  });
  return success();
}

namespace {

struct ConvertTileToNVVM : impl::ConvertTileToNVVMPassBase<ConvertTileToNVVM> {
  void runOnOperation() override {
    for (auto kernels : getOperation().getOps<gpu::GPUModuleOp>())
      for (auto function : kernels.getOps<gpu::GPUFuncOp>())
        if (isTileProgram(function) &&
            failed(convertKernel(function, getOperation())))
          return signalPassFailure();
  }
};

} // namespace
} // namespace mlir::attn
