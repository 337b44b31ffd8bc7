//===- Sample.cpp - What attn.gather means --------------------------------===//

#include "attn/Dialect/Attn/Transforms/Sample.h"

#include "attn/Dialect/Attn/Transforms/OnlineSemantics.h"
#include "attn/Support/Adjoint.h"

namespace mlir::attn {

Sample::Sample(const Gather &gather, RowPlace query, Expr sample)
    : gather(gather), place{query.batch, query.row, query.head, sample} {
  Emitter &e = sample.getEmitter();
  Exprs arguments = place;
  forEachElement(gather.samples, [&](Value array, ArrayRef<Expr> at) {
    arguments.push_back(e.read(array, at).toF32());
  });
  Exprs yielded = inlineRegion(e, *gather.region, arguments, copies);
  for (size_t n = 0; n < yielded.size(); n += 2) {
    Expr adds = isBelow(yielded[n], e.dim(gather.values, kRow).toI32());
    taps.push_back(
        {select(adds, yielded[n], -1), select(adds, yielded[n + 1], 0)});
  }
}

void Sample::forEachElement(
    ValueRange arrays, function_ref<void(Value, ArrayRef<Expr>)> visit) const {
  for (auto [array, type] : llvm::zip(arrays, gather.samples.getTypes())) {
    ArrayRef<int64_t> shape = cast<ShapedType>(type).getShape();
    if (shape.size() == place.size()) {
      visit(array, place);
      continue;
    }
    for (int64_t n : llvm::seq(shape.back())) {
      Exprs at = place;
      at.push_back(place.front().getEmitter().index(n));
      visit(array, at);
    }
  }
}

void Sample::writeGradients(ArrayRef<Expr> dots, ValueRange gradients) const {
  Emitter &e = place.front().getEmitter();
  Exprs seeds;
  for (auto [tap, dot] : llvm::zip(taps, dots))
    seeds.append({Expr(), select(tap.row >= 0, dot, 0)});
  Exprs adjoints = emitAdjoints(e, gather.region->front(), copies, seeds,
                                gather.getElements());
  const Expr *next = adjoints.begin();
  forEachElement(gradients, [&](Value array, ArrayRef<Expr> at) {
    e.write(*next++, array, at);
  });
}

} // namespace mlir::attn
