//===- Rewriter.cpp - One kernel's ops as calls of the emulator -----------===//

#include "Rewriter.h"

#include "lib/Conversion/HostToLLVM/Calls.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlir::attn {

void Rewriter::moveTo(Operation *op) {
  current = op;
  setInsertionPoint(op);
  setLoc(op->getLoc());
}

LogicalResult Rewriter::replaceBy(ValueRange results) {
  current->replaceAllUsesWith(results);
  current->erase();
  return success();
}

LogicalResult Rewriter::refuse(const Twine &rule) {
  return current->emitOpError("is emulated only ") << rule;
}

static std::string describePlace(Operation *op) {
  auto source = op->getLoc()->findInstanceOf<FileLineColLoc>();
  if (!source)
    return op->getName().getStringRef().str();
  return llvm::formatv("{0} ({1}:{2})", op->getName(),
                       source.getFilename().strref(), source.getLine());
}

Value Rewriter::call(StringRef name, ValueRange arguments, Type result) {
  std::string text = describePlace(current);
  LLVM::GlobalOp &place = places[text];
  if (!place)
    place = createBytes(kernel->getParentOfType<ModuleOp>(),
                        "attn.place." + std::to_string(places.size()), text);
  SmallVector<Value> all{kernel.getArgument(0),
                         LLVM::AddressOfOp::create(*this, place)};
  llvm::append_range(all, arguments);
  return callRuntime(*this, ("attnEmu" + name).str(), all, result);
}

LogicalResult Rewriter::replaceByCall(StringRef name, ValueRange arguments) {
  call(name, arguments);
  return replaceBy();
}

Value Rewriter::sharedAddress(Value pointer) {
  if (auto cast = pointer.getDefiningOp<LLVM::IntToPtrOp>();
      cast && cast.getArg().getType().isInteger(32))
    return cast.getArg();
  return LLVM::PtrToIntOp::create(*this, getI32Type(), pointer);
}

Value Rewriter::bitcast(Value value, Type type) {
  return createOrFold<LLVM::BitcastOp>(type, value);
}

Value Rewriter::atStart(function_ref<Value()> build) {
  InsertionGuard guard(*this);
  setInsertionPointToStart(&kernel.front());
  return build();
}

Value Rewriter::allocate(size_t count) {
  return atStart([&] {
    return allocateOnStack(*this, getI32Type(), static_cast<int64_t>(count));
  });
}

Value Rewriter::addressOf(Value registers, size_t n) {
  return LLVM::GEPOp::create(*this, pointerType(), getI32Type(), registers,
                             ArrayRef<LLVM::GEPArg>{static_cast<int32_t>(n)});
}

void Rewriter::store(ValueRange values, Value registers) {
  for (auto [n, value] : llvm::enumerate(values))
    LLVM::StoreOp::create(*this, value, addressOf(registers, n));
}

Value Rewriter::load(Type type, Value registers, size_t n) {
  return LLVM::LoadOp::create(*this, type, addressOf(registers, n));
}

Value Rewriter::loadAll(Type type, Value registers, size_t first) {
  auto fields = dyn_cast<LLVM::LLVMStructType>(type);
  if (!fields)
    return load(type, registers, first);
  Value all = LLVM::PoisonOp::create(*this, type);
  for (auto [n, field] : llvm::enumerate(fields.getBody()))
    all = LLVM::InsertValueOp::create(*this, all,
                                      load(field, registers, first + n),
                                      ArrayRef{static_cast<int64_t>(n)});
  return all;
}

Value Rewriter::pass(ValueRange values) {
  assert(values.size() <= kScratch);
  if (!scratch)
    scratch = allocate(kScratch);
  store(values, scratch);
  return scratch;
}

} // namespace mlir::attn
