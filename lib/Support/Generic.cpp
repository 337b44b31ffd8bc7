//===- Generic.cpp - Arrays, linalg.generic and sums ----------------------===//

#include "attn/Support/Generic.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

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

static Storage storageOf(Value array) {
  return isa<TensorType>(array.getType()) ? Storage::Tensor : Storage::Buffer;
}

Value allocate(Emitter &e, Storage storage, ArrayRef<Expr> sizes,
               Type element) {
  auto shape = llvm::map_to_vector(
      sizes, [](Expr size) { return getAsOpFoldResult(size.toIndex()); });
  if (storage == Storage::Tensor)
    return tensor::EmptyOp::create(e, shape, element);
  return memref::AllocOp::create(e, shape, element);
}

Value emptyLike(Emitter &e, Value array) {
  return allocate(e, storageOf(array), e.dims(array),
                  cast<ShapedType>(array.getType()).getElementType());
}

Value addUp(Emitter &e, ArrayRef<Value> terms, Value sum) {
  ValueRange results = generic(e, llvm::map_to_vector(terms, Indexed::leading),
                               Indexed::leading(sum), [&](ArrayRef<Expr> x) {
                                 Expr total = x.front().toF32();
                                 for (Expr term : x.drop_front().drop_back())
                                   total = total + term.toF32();
                                 return Exprs{total.to(x.back().getType())};
                               });
  return results.empty() ? sum : results.front();
}

Value allocateZeros(Emitter &e, ArrayRef<Expr> sizes, Type element) {
  Value buffer = allocate(e, Storage::Buffer, sizes, element);
  // Seen as one axis, it is filled with no division.
  Value flat = buffer;
  if (sizes.size() > 1)
    flat = memref::CollapseShapeOp::create(
        e, buffer,
        llvm::to_vector<2>(llvm::seq(static_cast<int64_t>(sizes.size()))));
  linalg::FillOp::create(e, Value(e.materialize(0, element)), flat);
  return buffer;
}

Expr addAtomically(Expr amount, Value buffer, ArrayRef<Expr> indices) {
  Emitter &e = amount.getEmitter();
  auto kind = isa<FloatType>(amount.getType()) ? arith::AtomicRMWKind::addf
                                               : arith::AtomicRMWKind::addi;
  SmallVector<Value> at;
  for (Expr index : indices)
    at.push_back(index.toIndex());
  return e(memref::AtomicRMWOp::create(e, kind, amount, buffer, at));
}

Value tabulate(Emitter &e, Value array,
               function_ref<Expr(ArrayRef<Expr>)> element) {
  Indexed output = Indexed::leading(array);
  ValueRange results = generic(e, {}, output, [&](ArrayRef<Expr> old) {
    Exprs at = llvm::map_to_vector(
        output.loops, [&](unsigned loop) { return loopIndex(e, loop); });
    return Exprs{element(at).to(old[0].getType())};
  });
  return results.empty() ? array : results.front();
}

Expr sumOver(Expr count, function_ref<Expr(Expr)> term) {
  Emitter &e = count.getEmitter();
  return e.loop(0, count, e.f32(0), [&](Expr n, ArrayRef<Expr> soFar) {
    return Exprs{soFar[0] + term(n)};
  })[0];
}

Expr countOver(Term begin, Expr end, function_ref<Expr(Expr)> term) {
  Emitter &e = end.getEmitter();
  return e.loop(begin, end, e.i32(0), [&](Expr n, ArrayRef<Expr> soFar) {
    return Exprs{soFar[0] + term(n).toI32()};
  })[0];
}

/// For each row of `arrays`, an f32 that starts from 0. `step` takes an element
/// of each array, and then that f32.
static Value reduceRows(Emitter &e, ArrayRef<Value> arrays,
                        function_ref<Expr(ArrayRef<Expr>)> step) {
  Exprs rows = e.dims(arrays.front());
  rows.pop_back();
  Value result = allocate(e, storageOf(arrays.front()), rows, e.getF32Type());
  auto fill = linalg::FillOp::create(e, Value(e.f32(0)), result);
  if (fill->getNumResults() > 0)
    result = fill.getResult(0);
  ValueRange results = generic(e, llvm::map_to_vector(arrays, Indexed::leading),
                               Indexed::leading(result), [&](ArrayRef<Expr> x) {
                                 return Exprs{step(x)};
                               });
  return results.empty() ? result : results.front();
}

Value dotAlongRows(Emitter &e, Value a, Value b) {
  SmallVector<Value, 2> arrays{a};
  if (b != a)
    arrays.push_back(b);
  return reduceRows(e, arrays, [](ArrayRef<Expr> x) {
    return x.back() + x.front().toF32() * x.drop_back().back().toF32();
  });
}

Value reduceLastAxis(Emitter &e, Value like, int64_t ways,
                     function_ref<Expr(Expr, Expr)> combine,
                     function_ref<Expr(ArrayRef<Expr>)> term) {
  Exprs sizes = e.dims(like);
  Expr length = std::exchange(sizes.back(), e.index(ways));
  Value parts =
      tabulate(e, allocate(e, storageOf(like), sizes, e.getF32Type()),
               [&](ArrayRef<Expr> way) {
                 return e.loop(0, ceilDiv(length - way.back(), ways), e.f32(0),
                               [&](Expr n, ArrayRef<Expr> soFar) {
                                 Exprs at(way);
                                 at.back() = n * ways + way.back();
                                 return Exprs{combine(soFar[0], term(at))};
                               })[0];
               });
  return reduceRows(e, parts,
                    [&](ArrayRef<Expr> x) { return combine(x[1], x[0]); });
}

} // namespace mlir::attn
