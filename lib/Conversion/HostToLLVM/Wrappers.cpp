//===- Wrappers.cpp - The runtime's calling convention --------------------===//

#include "Host.h"
#include "attn/Support/Entries.h"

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

static SmallVector<LLVM::CallOp>
findCalls(ModuleOp module, function_ref<bool(LLVM::CallOp)> isWanted) {
  SmallVector<LLVM::CallOp> calls;
  module.walk([&](LLVM::CallOp call) {
    if (call.getCalleeAttr() && isWanted(call))
      calls.push_back(call);
  });
  return calls;
}

void wrapParallelCalls(ModuleOp module, const DenseSet<StringAttr> &bodies) {
  for (LLVM::CallOp call : findCalls(module, [&](LLVM::CallOp call) {
         return bodies.contains(call.getCalleeAttr().getAttr());
       })) {
    ImplicitLocOpBuilder b(call.getLoc(), call.getContext());
    auto [body, slots] = wrapCall(b, call);
    callRuntime(b, "attnRtParallel", {call.getOperand(1), body, slots});
    call.erase();
  }
}

void wrapEmulatedLaunches(ModuleOp module) {
  for (LLVM::CallOp call : findCalls(module, [](LLVM::CallOp call) {
         return call->hasAttrOfType<DenseI64ArrayAttr>(kBlockAttr);
       })) {
    ImplicitLocOpBuilder b(call.getLoc(), call.getContext());
    auto [body, slots] = wrapCall(b, call);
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
    call.erase();
  }
}

} // namespace mlir::attn
