//===- Warp.cpp - The lanes of a warp, and their registers ----------------===//

#include "Warp.h"

#include "attn/Dialect/Ptx/IR/Ptx.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

namespace mlir::attn {

static Expr shuffle(Expr value, NVVM::ShflKind kind, Term argument) {
  Emitter &e = value.getEmitter();
  return e(NVVM::ShflOp::create(e, value.getType(), e.i32(-1), value,
                                e.materialize(argument, e.getI32Type()),
                                e.i32(kWarpThreads - 1), kind, UnitAttr()));
}

Expr exchange(Expr value, int64_t bits) {
  return shuffle(value, NVVM::ShflKind::bfly, bits);
}

Expr combineLanes(Expr value, int64_t lanes,
                  function_ref<Expr(Expr, Expr)> combine) {
  for (int64_t bits = 1; bits < lanes; bits *= 2)
    value = combine(value, exchange(value, bits));
  return value;
}

Expr fromLane(Expr value, Expr lane) {
  return shuffle(value, NVVM::ShflKind::idx, lane);
}

Expr uniform(Expr value) { return shuffle(value, NVVM::ShflKind::idx, 0); }

Expr inAnyLane(Expr condition) {
  Emitter &e = condition.getEmitter();
  return e(NVVM::VoteSyncOp::create(e, e.getI1Type(), e.i32(-1), condition,
                                    NVVM::VoteSyncKind::any));
}

void reconverge(Emitter &e) { NVVM::SyncWarpOp::create(e, e.i32(-1)); }

SmallVector<Value> pin(Emitter &e, ValueRange registers) {
  return ptx::PinOp::create(e, registers.getTypes(), registers).getResults();
}

Expr pin(Expr value) {
  Emitter &e = value.getEmitter();
  return e(pin(e, Value(value))[0]);
}

} // namespace mlir::attn
