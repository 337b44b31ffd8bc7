//===- Rewriter.h - One kernel's ops as calls of the emulator ---*- C++ -*-===//
//
// runtime/emulator/Instructions.h declares the functions that are called.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_CONVERSION_NVVMTOEMULATOR_REWRITER_H
#define ATTN_CONVERSION_NVVMTOEMULATOR_REWRITER_H

#include "attn/Support/Expr.h"
#include "runtime/emulator/Instructions.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "llvm/ADT/StringMap.h"

namespace mlir::attn {

namespace emulator = ::attn::emulator;

/// The globals that name places in the program, by their text.
using Places = llvm::StringMap<LLVM::GlobalOp>;

/// Builds what replaces one op of a kernel after another.
class Rewriter : public Emitter {
public:
  /// The first two arguments of `kernel` are the thread and the grid's size.
  Rewriter(func::FuncOp kernel, Places &places)
      : Emitter(kernel), kernel(kernel), places(places) {}

  /// What follows is built before `op`, and its faults name `op`.
  void moveTo(Operation *op);

  /// Replaces the op, and reports success.
  LogicalResult replaceBy(ValueRange results = {});

  /// An error: the emulator knows only the op's forms that `rule` describes.
  LogicalResult refuse(const Twine &rule);

  /// Calls attnEmu<name>, with the thread and the place before `arguments`.
  Value call(StringRef name, ValueRange arguments = {}, Type result = {});

  /// Replaces an op that has no results by such a call.
  LogicalResult replaceByCall(StringRef name, ValueRange arguments = {});

  /// An i32, from a number or one of the emulator's enumerators.
  template <typename T>
  Value constant(T value) {
    return i32(static_cast<int64_t>(value));
  }
  Value element(bool isBF16) {
    return constant(isBF16 ? emulator::Element::BF16 : emulator::Element::F16);
  }
  Value gridSize() { return kernel.getArgument(1); }
  /// The 32 bits of a pointer to shared memory, or to TMEM.
  Value sharedAddress(Value pointer);
  Value bitcast(Value value, Type type);
  Type pointerType() { return LLVM::LLVMPointerType::get(getContext()); }

  /// Runs `build` at the start of the kernel.
  Value atStart(function_ref<Value()> build);

  /// Room for 32-bit registers on the thread's stack.
  Value allocate(size_t count);
  void store(ValueRange values, Value registers);
  Value load(Type type, Value registers, size_t n);
  /// A scalar, or a struct of them, from register `first` on.
  Value loadAll(Type type, Value registers, size_t first);

  /// Stores up to `kScratch` values in registers that last for one call, and
  /// returns their address.
  Value pass(ValueRange values);

  /// Where a result of a wgmma is kept while that is in flight.
  struct Register {
    Value accumulator;
    size_t index = 0;
  };
  DenseMap<Value, Register> inFlight;

private:
  static constexpr size_t kScratch = 16;

  Value addressOf(Value registers, size_t n);

  func::FuncOp kernel;
  Places &places;
  Operation *current = nullptr;
  Value scratch;
};

/// Whether an LLVM pointer is to shared memory.
bool isShared(Value pointer);

/// Each of these rewrites `op`, or returns nothing if it is of another family.
using Rewritten = std::optional<LogicalResult>;
Rewritten rewriteAccess(Rewriter &r, Operation *op);
Rewritten rewriteArithmetic(Rewriter &r, Operation *op);
Rewritten rewriteCopy(Rewriter &r, Operation *op);
Rewritten rewriteProduct(Rewriter &r, Operation *op);
Rewritten rewriteTcgen05(Rewriter &r, Operation *op);
Rewritten rewriteThreadOp(Rewriter &r, Operation *op);

/// These are rewritten last, several at a time.
bool isWarpMatrixOp(Operation *op);
LogicalResult rewriteWarpMatrixOps(Rewriter &r, Block &block);

} // namespace mlir::attn

#endif // ATTN_CONVERSION_NVVMTOEMULATOR_REWRITER_H
