//===- Outline.cpp - Attention in a module of its own ---------------------===//

#include "attn/Dialect/Attn/IR/Attn.h"
#include "attn/Dialect/Attn/Transforms/Passes.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Support/FileUtilities.h"
#include "mlir/Transforms/RegionUtils.h"
#include "llvm/Support/ToolOutputFile.h"

namespace mlir::attn {

#define GEN_PASS_DEF_OUTLINEPASS
#include "attn/Dialect/Attn/Transforms/Passes.h.inc"

namespace {

/// What an op needs from its host.
struct Needs {
  explicit Needs(Operation *op) {
    for (Value operand : op->getOperands())
      add(operand);
    visitUsedValuesDefinedAbove(op->getRegions(),
                                [&](OpOperand *use) { add(use->get()); });
  }

  void add(Value value) {
    Operation *source = value.getDefiningOp();
    bool isNumber = source && source->hasTrait<OpTrait::ConstantLike>() &&
                    !isa<ShapedType>(value.getType());
    if (!isNumber && !isa_and_present<tensor::EmptyOp>(source)) {
      arguments.insert(value);
      return;
    }
    for (Value size : source->getOperands())
      add(size);
    copied.insert(source);
  }

  SetVector<Value> arguments;
  /// In an order in which they can run.
  SetVector<Operation *> copied;
};

class Outliner {
public:
  Outliner(ModuleOp host, ModuleOp module)
      : host(host), module(module), hostSymbols(host) {}

  void replaceByCall(Operation *op) {
    Needs needs(op);
    func::FuncOp function = share(wrap(op, needs));
    OpBuilder builder(op);
    op->replaceAllUsesWith(func::CallOp::create(builder, op->getLoc(), function,
                                                needs.arguments.getArrayRef()));
    op->erase();
    for (Operation *source : llvm::reverse(needs.copied))
      if (source->use_empty())
        source->erase();
  }

private:
  /// A function that runs a copy of `op`.
  OwningOpRef<func::FuncOp> wrap(Operation *op, const Needs &needs) {
    OpBuilder builder(op->getContext());
    ValueRange arguments = needs.arguments.getArrayRef();
    auto function = func::FuncOp::create(
        op->getLoc(),
        (*module.getName() + "_" + op->getName().stripDialect()).str(),
        builder.getFunctionType(arguments.getTypes(), op->getResultTypes()));
    builder.setInsertionPointToStart(function.addEntryBlock());
    IRMapping copies;
    copies.map(arguments, function.getArguments());
    for (Operation *source : needs.copied)
      builder.clone(*source, copies);
    func::ReturnOp::create(builder, op->getLoc(),
                           builder.clone(*op, copies)->getResults());
    return function;
  }

  /// The module's function that equals `wanted`, which is added if it is new.
  func::FuncOp share(OwningOpRef<func::FuncOp> wanted) {
    for (auto function : module.getOps<func::FuncOp>())
      if (OperationEquivalence::isRegionEquivalentTo(
              &function.getBody(), &wanted->getBody(),
              OperationEquivalence::IgnoreLocations))
        return function;
    func::FuncOp function = wanted.release(),
                 declaration = function.cloneWithoutRegions();
    Builder builder(host);
    declaration.setPrivate();
    declaration->setAttr("llvm.emit_c_interface", builder.getUnitAttr());
    for (auto [n, type] : llvm::enumerate(declaration.getArgumentTypes()))
      if (isa<TensorType>(type))
        declaration.setArgAttr(
            n, bufferization::BufferizationDialect::kBufferAccessAttrName,
            builder.getStringAttr("read"));
    function.setName(hostSymbols.insert(declaration));
    module.push_back(function);
    return function;
  }

  ModuleOp host, module;
  SymbolTable hostSymbols;
};

} // namespace

/// Those of nested modules have other hosts, and are left alone.
static FailureOr<SmallVector<Operation *>> findAttention(ModuleOp host) {
  SmallVector<Operation *> ops;
  WalkResult walk = host.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (op != host && op->hasTrait<OpTrait::SymbolTable>())
      return WalkResult::skip();
    if (!isa_and_present<AttnDialect>(op->getDialect()))
      return WalkResult::advance();
    if (op->getNumResults() == 0)
      return WalkResult(op->emitOpError("must be on tensors to be outlined"));
    if (auto uses = SymbolTable::getSymbolUses(op); uses && !uses->empty())
      return WalkResult(op->emitOpError("cannot be outlined while it uses ")
                        << uses->begin()->getSymbolRef() << "; inline first");
    ops.push_back(op);
    return WalkResult::skip();
  });
  if (walk.wasInterrupted())
    return failure();
  return ops;
}

static LogicalResult write(ModuleOp module, StringRef path) {
  std::string error;
  std::unique_ptr<llvm::ToolOutputFile> file = openOutputFile(path, &error);
  if (!file)
    return emitError(module.getLoc(), error);
  module.print(file->os());
  file->os() << '\n';
  file->keep();
  return success();
}

namespace {

struct Outline : impl::OutlinePassBase<Outline> {
  using OutlinePassBase::OutlinePassBase;

  void runOnOperation() override {
    ModuleOp host = getOperation();
    FailureOr<SmallVector<Operation *>> ops = findAttention(host);
    if (failed(ops))
      return signalPassFailure();
    OwningOpRef<ModuleOp> module = ModuleOp::create(host.getLoc(), moduleName);
    Outliner outliner(host, *module);
    for (Operation *op : *ops)
      outliner.replaceByCall(op);
    if (file.empty() && !ops->empty())
      SymbolTable(host).insert(module.release());
    else if (!file.empty() && failed(write(*module, file)))
      signalPassFailure();
  }
};

} // namespace
} // namespace mlir::attn
