//===- Gather.cpp - attn.gather and its backward as loops -----------------===//

#include "Plain.h"
#include "attn/Dialect/Attn/Transforms/Sample.h"
#include "attn/Support/Adjoint.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::attn {

static Exprs channelOf(RowPlace place, Expr channel) {
  return {place.batch, place.row, place.head, channel};
}

LogicalResult decompose(GatherOp op) {
  Emitter e(op);
  Gather gather(op);
  Exprs shape = e.dims(op.getOut());
  Expr channels = shape.pop_back_val();
  e.parallel(shape, [&](ArrayRef<Expr> at) {
    RowPlace query{at[0].toI32(), at[1].toI32(), at[2].toI32()};
    Value sums = memref::AllocaOp::create(
        e, MemRefType::get(kMaxHeadSize, e.getF32Type()));
    e.loop(0, channels, [&](Expr c) { e.write(e.f32(0), sums, c); });
    e.loop(0, gather.getNumSamples(e), [&](Expr s) {
      for (const Tap &tap : Sample(gather, query, s).taps)
        e.when(tap.row >= 0, [&] {
          e.loop(0, channels, [&](Expr c) {
            Expr x =
                e.read(gather.values, {query.batch, tap.row, query.head, c})
                    .toF32();
            e.write(fma(tap.weight, x, e.read(sums, c)), sums, c);
          });
        });
    });
    e.loop(0, channels, [&](Expr c) {
      e.write(e.read(sums, c), op.getOut(), channelOf(query, c));
    });
  });
  return success();
}

/// A head's queries go one after another, so nothing is atomic.
LogicalResult decompose(GatherBackwardOp op) {
  Gather gather(op);
  if (failed(verifyDifferentiable(op.getTaps().front(), gather.getElements())))
    return failure();
  Emitter e(op);
  Exprs shape = e.dims(op.getValues());
  Value sums = allocateZeros(e, shape, e.getF32Type());

  auto scatter = [&](RowPlace query, const Tap &tap) {
    RowPlace source{query.batch, tap.row, query.head};
    Expr channels = select(tap.row >= 0, shape[kChannel], 0);
    e.loop(0, channels, [&](Expr c) {
      Expr dout = e.read(op.getOutGrad(), channelOf(query, c)).toF32();
      e.write(fma(tap.weight, dout, e.read(sums, channelOf(source, c))), sums,
              channelOf(source, c));
    });
    return e.loop(0, channels, e.f32(0), [&](Expr c, ArrayRef<Expr> dot) {
      return Exprs{fma(e.read(op.getOutGrad(), channelOf(query, c)).toF32(),
                       e.read(gather.values, channelOf(source, c)).toF32(),
                       dot[0])};
    })[0];
  };
  e.parallel({shape[kBatch], shape[kRowHead]}, [&](ArrayRef<Expr> at) {
    e.loop(0, e.dim(op.getOutGrad(), kRow).toI32(), [&](Expr q) {
      RowPlace query{at[0].toI32(), q, at[1].toI32()};
      e.loop(0, gather.getNumSamples(e), [&](Expr s) {
        Sample sample(gather, query, s);
        sample.writeGradients(llvm::map_to_vector(sample.taps,
                                                  [&](const Tap &tap) {
                                                    return scatter(query, tap);
                                                  }),
                              op.getSampleGrads());
      });
    });
  });
  tabulate(e, op.getValuesGrad(),
           [&](ArrayRef<Expr> at) { return e.read(sums, at); });
  return success();
}

} // namespace mlir::attn
