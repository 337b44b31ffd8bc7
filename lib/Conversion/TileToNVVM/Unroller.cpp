//===- Unroller.cpp - The body of a map, once for each register -----------===//

#include "Unroller.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/IRMapping.h"

namespace mlir::attn::tile {
namespace {

class Unroller {
public:
  explicit Unroller(Emitter &e) : e(e) {}

  void bind(Value original, Offset offset) {
    offsets[original] = offset;
    values.map(original, Value(offset.base + offset.constant));
  }

  void emit(Operation &op) {
    auto usesAny = [&](const auto &set) {
      return llvm::any_of(op.getOperands(),
                          [&](Value x) { return set.contains(x); });
    };
    bool onOffsets = usesAny(offsets), onColumn = usesAny(ofColumn),
         isOwn = usesAny(ownBases);
    auto compare = dyn_cast<arith::CmpIOp>(op);
    if (std::optional<Offset> divided = divide(op)) {
      bind(op.getResult(0), *divided);
    } else if (onOffsets && isa<arith::AddIOp, arith::SubIOp>(op)) {
      Offset a = operand(op, 0), b = operand(op, 1);
      bind(op.getResult(0),
           isa<arith::AddIOp>(op)
               ? Offset{a.base + b.base, a.constant + b.constant}
               : Offset{a.base - b.base, a.constant - b.constant});
    } else if (onOffsets && isa<arith::SIToFPOp>(op) &&
               op.getResult(0).getType().isF32()) {
      Offset x = operand(op, 0);
      values.map(op.getResult(0), Value(x.base.toF32() + x.constant));
    } else if (onOffsets && !isOwn && compare &&
               isSigned(compare.getPredicate())) {
      Offset a = operand(op, 0), b = operand(op, 1);
      values.map(op.getResult(0),
                 arith::CmpIOp::create(e, compare.getPredicate(),
                                       saturatedDifference(a.base, b.base),
                                       e.i32(b.constant - a.constant))
                     .getResult());
    } else {
      e.clone(op, values);
      isOwn = onColumn;
    }
    if (onColumn)
      ofColumn.insert_range(op.getResults());
    if (isOwn)
      ownBases.insert_range(op.getResults());
  }

  IRMapping values;
  /// What depends on the column.
  DenseSet<Value> ofColumn;

private:
  Offset operand(Operation &op, unsigned n) {
    Value x = op.getOperand(n);
    return offsets.contains(x) ? offsets.at(x)
                               : Offset{e(values.lookupOrDefault(x))};
  }

  std::optional<Offset> divide(Operation &op) {
    if (!isa<arith::DivUIOp, arith::RemUIOp>(op))
      return std::nullopt;
    Offset x = operand(op, 0);
    int64_t divisor = getConstantIntValue(op.getOperand(1)).value_or(0);
    if (!x.isNatural || divisor < 1)
      return std::nullopt;
    Expr rest = x.base + x.constant % divisor;
    if (isa<arith::RemUIOp>(op))
      return Offset{rest % divisor, 0, true};
    return Offset{rest / divisor, x.constant / divisor, true};
  }

  static bool isSigned(arith::CmpIPredicate is) {
    using Is = arith::CmpIPredicate;
    return llvm::is_contained(
        {Is::eq, Is::ne, Is::slt, Is::sle, Is::sgt, Is::sge}, is);
  }

  Expr saturatedDifference(Expr a, Expr b) {
    Type i64 = e.getI64Type();
    return clamp(a.to(i64) - b.to(i64), INT32_MIN, INT32_MAX).toI32();
  }

  Emitter &e;
  DenseMap<Value, Offset> offsets;
  /// What depends on the column other than by its constant. Elements do not
  /// share a difference of those.
  DenseSet<Value> ownBases;
};

} // namespace

SmallVector<Value> unrollElement(Emitter &e, Block &body, Offset row,
                                 Offset column, ValueRange elements) {
  Unroller unroller(e);
  unroller.bind(body.getArgument(0), row);
  unroller.bind(body.getArgument(1), column);
  unroller.ofColumn.insert(body.getArgument(1));
  unroller.values.map(body.getArguments().drop_front(2), elements);
  for (Operation &op : body.without_terminator())
    unroller.emit(op);
  return llvm::map_to_vector(body.getTerminator()->getOperands(), [&](Value x) {
    return unroller.values.lookupOrDefault(x);
  });
}

} // namespace mlir::attn::tile
