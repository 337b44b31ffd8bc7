//===- Generic.cpp - Arrays, linalg.generic and sums ----------------------===//

#include "attn/Support/Generic.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::attn {

/// The most partial results that one thread combines.
static constexpr int64_t kMostWays = 16;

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

Storage storageOf(Value array) {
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

Value reduceLastAxis(Emitter &e, Value like, int64_t ways,
                     function_ref<Expr(Expr, Expr)> combine,
                     function_ref<Expr(ArrayRef<Expr>)> term) {
  auto over = [&](Expr count, function_ref<Expr(Expr)> nth) {
    return e.loop(0, count, e.f32(0), [&](Expr n, ArrayRef<Expr> soFar) {
      return Exprs{combine(soFar[0], nth(n))};
    })[0];
  };
  auto withLast = [](ArrayRef<Expr> leading, Expr last) {
    Exprs all(leading);
    all.push_back(last);
    return all;
  };
  Exprs rows = e.dims(like);
  Expr length = rows.pop_back_val();
  int64_t known = cast<ShapedType>(like.getType()).getShape().back();
  bool isEven = ShapedType::isStatic(known) && known % ways == 0;
  Storage storage = storageOf(like);
  Value parts = tabulate(
      e, allocate(e, storage, withLast(rows, e.index(ways)), e.getF32Type()),
      [&](ArrayRef<Expr> at) {
        // A count that is a constant lets all of a thread's loads start at
        // once.
        return over(isEven ? length / ways : ceilDiv(length - at.back(), ways),
                    [&](Expr n) {
                      return term(
                          withLast(at.drop_back(), n * ways + at.back()));
                    });
      });
  if (ways > kMostWays)
    return reduceLastAxis(e, parts, kMostWays, combine,
                          [&](ArrayRef<Expr> at) { return e.read(parts, at); });
  return tabulate(
      e, allocate(e, storage, rows, e.getF32Type()), [&](ArrayRef<Expr> at) {
        return over(e.index(ways),
                    [&](Expr n) { return e.read(parts, withLast(at, n)); });
      });
}

Value sumOverChannels(Emitter &e, Value like,
                      function_ref<Expr(ArrayRef<Expr>)> term) {
  return reduceLastAxis(
      e, like, /*ways=*/8, [](Expr a, Expr b) { return a + b; }, term);
}

} // namespace mlir::attn
