//===- Outline.cpp - Moving code into functions and kernels ---------------===//

#include "attn/Support/Outline.h"

#include "attn/Support/Entries.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Transforms/RegionUtils.h"
#include "llvm/ADT/StringExtras.h"

namespace mlir::attn {

static func::FuncOp enclosingFunction(Emitter &e) {
  return e.getBlock()->getParent()->getParentOfType<func::FuncOp>();
}

/// A name that PTX accepts, and that reads well in a profiler.
static std::string nameAfter(func::FuncOp function, StringRef purpose) {
  std::string suffix = ("_" + purpose).str();
  StringRef entry = function.getName();
  entry.consume_back(suffix);
  std::string name = ("attn_" + entry + suffix).str();
  std::replace_if(
      name.begin(), name.end(), [](char c) { return !llvm::isAlnum(c); }, '_');
  return name;
}

/// Fills the block of `function`, and makes arguments of what it captures.
/// Returns those values.
static SmallVector<Value> fillAndIsolate(Emitter &e,
                                         FunctionOpInterface function,
                                         function_ref<void()> body) {
  OpBuilder::InsertionGuard guard(e);
  Block &block = function.front();
  e.setInsertionPointToEnd(&block);
  body();

  SetVector<Value> used;
  getUsedValuesDefinedAbove(function.getFunctionBody(), used);
  SmallVector<Value> captured;
  e.setInsertionPointToStart(&block);
  for (Value outer : used) {
    Operation *source = outer.getDefiningOp();
    Value inner;
    if (source && source->hasTrait<OpTrait::ConstantLike>()) {
      inner = e.clone(*source)->getResult(0);
    } else {
      inner = block.addArgument(outer.getType(), outer.getLoc());
      captured.push_back(outer);
    }
    replaceAllUsesInRegionWith(outer, inner, function.getFunctionBody());
  }
  function.setType(e.getFunctionType(block.getArgumentTypes(), {}));

  // Only in the first block is stack memory allocated once.
  function.walk([&](memref::AllocaOp alloca) {
    if (alloca->getNumOperands() == 0)
      alloca->moveBefore(&block, block.begin());
  });
  return captured;
}

static gpu::GPUModuleOp getKernelModule(ModuleOp module) {
  if (auto all = module.getOps<gpu::GPUModuleOp>(); !all.empty())
    return *all.begin();
  OpBuilder builder(module.getContext());
  module->setAttr(gpu::GPUDialect::getContainerModuleAttrName(),
                  builder.getUnitAttr());
  auto kernels = gpu::GPUModuleOp::create(builder, module.getLoc(), "kernels");
  SymbolTable(module).insert(kernels);
  return kernels;
}

gpu::LaunchFuncOp outlineKernel(Emitter &e, StringRef purpose, Expr blocks,
                                int64_t threads, function_ref<void()> body) {
  func::FuncOp host = enclosingFunction(e);
  OpBuilder detached(e.getContext());
  auto kernel =
      gpu::GPUFuncOp::create(detached, e.getLoc(), nameAfter(host, purpose),
                             e.getFunctionType({}, {}));
  kernel->setAttr(gpu::GPUDialect::getKernelFuncAttrName(), e.getUnitAttr());
  // While it is filled, the kernel sits where the values that it uses are seen.
  e.insert(kernel);
  SmallVector<Value> arguments = fillAndIsolate(e, kernel, [&] {
    body();
    gpu::ReturnOp::create(e);
  });
  kernel->remove();
  SymbolTable(getKernelModule(host->getParentOfType<ModuleOp>()))
      .insert(kernel);

  Value one = e.index(1);
  return gpu::LaunchFuncOp::create(e, kernel, gpu::KernelDim3{blocks, one, one},
                                   gpu::KernelDim3{e.index(threads), one, one},
                                   /*dynamicSharedMemorySize=*/Value(),
                                   arguments);
}

void outlineParallelLoop(Emitter &e, Expr count,
                         function_ref<void(Expr)> body) {
  func::FuncOp host = enclosingFunction(e);
  Type index = e.getIndexType();
  auto function = func::FuncOp::create(e, nameAfter(host, "loop"),
                                       e.getFunctionType({index, index}, {}));
  function.setPrivate();
  Exprs range = e.all(function.addEntryBlock()->getArguments());
  SmallVector<Value> arguments{e.index(0), count};
  llvm::append_range(arguments, fillAndIsolate(e, function, [&] {
                       e.loop(range[0], range[1], body);
                       func::ReturnOp::create(e);
                     }));
  function->remove();
  SymbolTable(host->getParentOp()).insert(function);
  func::CallOp::create(e, function, arguments)
      ->setAttr(kParallelAttr, e.getUnitAttr());
}

} // namespace mlir::attn
