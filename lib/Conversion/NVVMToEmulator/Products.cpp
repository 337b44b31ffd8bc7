//===- Products.cpp - wgmma -----------------------------------------------===//
//
// A wgmma writes its registers later than it returns, which SSA cannot say. So
// its accumulator lives on the thread's stack, and its results are poison that
// stands for that memory. Another wgmma that takes them works on the same
// memory, and a wait that takes them reads it. Any other use sees NaN.
//
//===----------------------------------------------------------------------===//

#include "Rewriter.h"

#include "attn/Dialect/Ptx/IR/Ptx.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "llvm/ADT/TypeSwitch.h"

#include <limits>

namespace mlir::attn {

static Value majorOf(Rewriter &r, bool isTransposed) {
  return r.constant(isTransposed ? emulator::Major::MN : emulator::Major::K);
}

/// The memory of the wgmma in flight whose results are `values`, if any.
static Value findAccumulator(Rewriter &r, ValueRange values) {
  Value memory;
  for (auto [n, value] : llvm::enumerate(values)) {
    Rewriter::Register found = r.inFlight.lookup(value);
    if (found.index != n || (n > 0 && found.accumulator != memory))
      return {};
    memory = found.accumulator;
  }
  return memory;
}

static LogicalResult rewrite(Rewriter &r, ptx::WgmmaOp op) {
  size_t count = op.getNumResults();
  Value accumulator = findAccumulator(r, op.getAccumulator());
  if (!accumulator) {
    accumulator = r.allocate(count);
    r.call("UseAccumulator", accumulator);
    r.store(op.getAccumulator(), accumulator);
  }
  bool aIsShared = op.getA().size() == 1;
  r.call(
      "Wgmma",
      {r.element(op.getElement().isBF16()), r.constant(2 * count), accumulator,
       r.constant(!op.getAccumulator().empty()),
       aIsShared ? LLVM::ZeroOp::create(r, r.pointerType()) : r.pass(op.getA()),
       aIsShared ? op.getA().front() : r.i64(0), op.getB(),
       majorOf(r, op.getTransposeA()), majorOf(r, op.getTransposeB())});
  SmallVector<Value> poison;
  for (size_t n : llvm::seq(count)) {
    poison.push_back(r.f32(std::numeric_limits<double>::quiet_NaN()));
    r.inFlight[poison.back()] = {accumulator, n};
  }
  return r.replaceBy(poison);
}

static LogicalResult rewrite(Rewriter &r, ptx::WgmmaFenceOp op) {
  r.call("WgmmaFence");
  return r.replaceBy(op.getRegisters());
}

static LogicalResult rewrite(Rewriter &r, NVVM::WgmmaGroupSyncAlignedOp) {
  return r.replaceByCall("WgmmaCommit");
}

static LogicalResult rewrite(Rewriter &r, ptx::WgmmaWaitOp op) {
  r.call("WgmmaWait", r.constant(op.getPending()));
  SmallVector<Value> registers = op.getRegisters();
  DenseSet<Value> checked;
  for (Value &value : registers) {
    auto [accumulator, index] = r.inFlight.lookup(value);
    if (!accumulator)
      continue;
    if (checked.insert(accumulator).second)
      r.call("UseAccumulator", accumulator);
    value = r.load(value.getType(), accumulator, index);
  }
  return r.replaceBy(registers);
}

Rewritten rewriteProduct(Rewriter &r, Operation *op) {
  return TypeSwitch<Operation *, Rewritten>(op)
      .Case<NVVM::WgmmaGroupSyncAlignedOp, ptx::WgmmaFenceOp, ptx::WgmmaOp,
            ptx::WgmmaWaitOp>([&](auto op) { return rewrite(r, op); })
      .Default(std::nullopt);
}

} // namespace mlir::attn
