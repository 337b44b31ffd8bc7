//===- Wrappers.cpp - The runtime's calling convention --------------------===//

#include "Host.h"
#include "attn/Support/Entries.h"
#include "attn/Support/Walk.h"

namespace mlir::attn {

/// The scalars of a memref of rank 1: two pointers, an offset, a size, a
/// stride.
static constexpr size_t kWorkspaceSlots = 5;

/// Starts a function beside `callee`, and leaves `b` inside it.
static LLVM::LLVMFuncOp createWrapper(ImplicitLocOpBuilder &b,
                                      LLVM::LLVMFuncOp callee,
                                      ArrayRef<Type> arguments) {
  b.clearInsertionPoint();
  auto wrapper = LLVM::LLVMFuncOp::create(
      b, (callee.getName() + ".packed").str(),
      LLVM::LLVMFunctionType::get(LLVM::LLVMVoidType::get(b.getContext()),
                                  arguments),
      LLVM::Linkage::Internal);
  SymbolTable(callee->getParentOp()).insert(wrapper);
  b.setInsertionPointToStart(wrapper.addEntryBlock(b));
  return wrapper;
}

static SmallVector<Value> unpack(ImplicitLocOpBuilder &b, Value slots,
                                 ArrayRef<Type> types) {
  SmallVector<Value> values;
  for (auto [n, type] : llvm::enumerate(types))
    values.push_back(LLVM::LoadOp::create(b, type, slotAddress(b, slots, n)));
  return values;
}

/// An abi::EntryFunction for `callee`, whose last `absent` arguments are zero.
static LLVM::LLVMFuncOp wrapEntryFunction(LLVM::LLVMFuncOp callee,
                                          size_t absent = 0) {
  ImplicitLocOpBuilder b(callee.getLoc(), callee.getContext());
  Type pointer = LLVM::LLVMPointerType::get(b.getContext());
  LLVM::LLVMFuncOp wrapper = createWrapper(b, callee, {pointer, pointer});
  ArrayRef<Type> types = callee.getArgumentTypes();
  SmallVector<Value> arguments =
      unpack(b, wrapper.getArgument(0), types.drop_back(absent));
  for (Type type : types.take_back(absent))
    arguments.push_back(LLVM::ZeroOp::create(b, type));
  // Several results come as a struct of i64s, which is laid out as an array.
  if (Value results = LLVM::CallOp::create(b, callee, arguments).getResult())
    LLVM::StoreOp::create(b, results, wrapper.getArgument(1), /*alignment=*/8);
  LLVM::ReturnOp::create(b, ValueRange());
  return wrapper;
}

LogicalResult wrapEntries(ModuleOp module, Record &record) {
  for (auto entry : llvm::to_vector(module.getOps<LLVM::LLVMFuncOp>())) {
    FunctionType type = getEntryType(entry);
    if (!type)
      continue;
    entry->removeAttr(kEntryAttr);
    StringRef name = entry.getName();
    name.consume_back(kLaunchSuffix);
    auto shapes =
        module.lookupSymbol<LLVM::LLVMFuncOp>((name + kShapesSuffix).str());
    auto workspace =
        module.lookupSymbol<LLVM::LLVMFuncOp>((name + kWorkspaceSuffix).str());
    if (!shapes || !workspace || workspace.getNumArguments() < kWorkspaceSlots)
      return emitError(entry.getLoc(),
                       "an entry needs its shapes and workspace queries");
    record.addEntry(name, type, wrapEntryFunction(shapes),
                    wrapEntryFunction(workspace, kWorkspaceSlots),
                    wrapEntryFunction(entry));
  }
  return success();
}

/// For the runtime to make `call`: a function that takes its first two operands
/// and slots that hold the others, and those slots.
static std::pair<Value, Value> wrapCall(ImplicitLocOpBuilder &b,
                                        LLVM::CallOp call) {
  auto callee = SymbolTable::lookupNearestSymbolFrom<LLVM::LLVMFuncOp>(
      call, call.getCalleeAttr());
  ArrayRef<Type> types = callee.getArgumentTypes();
  LLVM::LLVMFuncOp body = createWrapper(
      b, callee,
      {types[0], types[1], LLVM::LLVMPointerType::get(b.getContext())});
  SmallVector<Value> arguments{body.getArgument(0), body.getArgument(1)};
  llvm::append_range(arguments,
                     unpack(b, body.getArgument(2), types.drop_front(2)));
  LLVM::CallOp::create(b, callee, arguments);
  LLVM::ReturnOp::create(b, ValueRange());

  b.setInsertionPoint(call);
  return {LLVM::AddressOfOp::create(b, body),
          packIntoSlots(b, call.getOperands().drop_front(2))};
}

/// Replaces each call that has an `Attr` named `mark` by what `build` makes of
/// it, and of the function and the slots from wrapCall.
template <typename Attr>
static LogicalResult
replaceCalls(ModuleOp module, StringRef mark,
             function_ref<void(ImplicitLocOpBuilder &, LLVM::CallOp, Value body,
                               Value slots)>
                 build) {
  for (LLVM::CallOp call : collect<LLVM::CallOp>(module)) {
    if (!call->hasAttrOfType<Attr>(mark))
      continue;
    if (!call.getCalleeAttr() || call.getNumOperands() < 2 ||
        call.getNumResults() > 0)
      return emitError(call.getLoc(), "a call with ")
             << mark
             << " must name a function of two or more arguments and no result";
    ImplicitLocOpBuilder b(call.getLoc(), call.getContext());
    auto [body, slots] = wrapCall(b, call);
    build(b, call, body, slots);
    call.erase();
  }
  return success();
}

LogicalResult wrapParallelCalls(ModuleOp module) {
  auto runOnPool = [](ImplicitLocOpBuilder &b, LLVM::CallOp call, Value body,
                      Value slots) {
    callRuntime(b, "attnRtParallel", {call.getOperand(1), body, slots});
  };
  return replaceCalls<UnitAttr>(module, kParallelAttr, runOnPool);
}

LogicalResult wrapEmulatedLaunches(ModuleOp module) {
  auto emulate = [&](ImplicitLocOpBuilder &b, LLVM::CallOp call, Value body,
                     Value slots) {
    StringRef name = *call.getCallee();
    name.consume_back(kThreadSuffix);
    SmallVector<Value> arguments{
        LLVM::AddressOfOp::create(b, createBytes(module, "attn.kernel", name)),
        call.getOperand(1)};
    for (int64_t size :
         call->getAttrOfType<DenseI64ArrayAttr>(kBlockAttr).asArrayRef())
      arguments.push_back(createI64(b, size));
    arguments.append({body, slots});
    callRuntime(b, "attnRtEmulate", arguments);
  };
  return replaceCalls<DenseI64ArrayAttr>(module, kBlockAttr, emulate);
}

} // namespace mlir::attn
