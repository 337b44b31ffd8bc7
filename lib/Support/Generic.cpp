//===- Generic.cpp - linalg.generic from expressions ----------------------===//

#include "attn/Support/Generic.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::attn {

Indexed Indexed::leading(Value array) {
  unsigned rank = cast<ShapedType>(array.getType()).getRank();
  return {array, llvm::to_vector<4>(llvm::seq(rank))};
}

ValueRange generic(Emitter &e, ArrayRef<Indexed> inputs,
                   ArrayRef<Indexed> outputs,
                   function_ref<Exprs(ArrayRef<Expr>)> body) {
  auto operands = llvm::concat<const Indexed>(inputs, outputs);
  unsigned numLoops = 0;
  for (const Indexed &operand : operands)
    for (unsigned loop : operand.loops)
      numLoops = std::max(numLoops, loop + 1);

  SmallVector<Value> arrays;
  SmallVector<AffineMap> maps;
  for (const Indexed &operand : operands) {
    arrays.push_back(operand.array);
    maps.push_back(AffineMap::getMultiDimMapWithTargets(numLoops, operand.loops,
                                                        e.getContext()));
  }
  SmallVector<utils::IteratorType> kinds(numLoops,
                                         utils::IteratorType::reduction);
  for (unsigned loop : outputs.front().loops)
    kinds[loop] = utils::IteratorType::parallel;

  ValueRange inits = ValueRange(arrays).drop_front(inputs.size());
  SmallVector<Type> results;
  if (isa<TensorType>(inits.front().getType()))
    llvm::append_range(results, inits.getTypes());
  auto op = linalg::GenericOp::create(
      e, results, ValueRange(arrays).take_front(inputs.size()), inits, maps,
      kinds, [&](OpBuilder &, Location, ValueRange elements) {
        linalg::YieldOp::create(e, toValues(body(e.all(elements))));
      });
  return op.getResults();
}

Expr loopIndex(Emitter &e, unsigned loop) {
  return e(linalg::IndexOp::create(e, loop));
}

} // namespace mlir::attn
