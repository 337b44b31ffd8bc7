//===- Decompose.cpp - attn.online in upstream dialects -------------------===//

#include "attn/Dialect/Attn/Transforms/OnlineSemantics.h"
#include "attn/Dialect/Attn/Transforms/Passes.h"
#include "attn/Dialect/Attn/Transforms/Transforms.h"
#include "attn/Support/Generic.h"
#include "attn/Support/Walk.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

#include <cmath>

namespace mlir::attn {

#define GEN_PASS_DEF_DECOMPOSEPASS
#include "attn/Dialect/Attn/Transforms/Passes.h.inc"

/// Replaces an op on tensors by the same op on buffers.
static OnlineOp bridgeToBuffers(OnlineOp op) {
  Emitter e(op);
  SmallVector<Value> operands = op->getOperands();
  for (OpOperand &operand : op->getOpOperands()) {
    auto type = dyn_cast<RankedTensorType>(operand.get().getType());
    if (!type)
      continue;
    Value &buffer = operands[operand.getOperandNumber()];
    auto view = [&] {
      return bufferization::ToBufferOp::create(
          e, bufferization::getMemRefTypeWithFullyDynamicLayout(type),
          operand.get(), /*read_only=*/true);
    };
    if (!op.isDpsInit(&operand)) {
      buffer = view();
      continue;
    }
    buffer = memref::AllocOp::create(
        e, tensor::getMixedSizes(e, e.getLoc(), operand.get()),
        type.getElementType());
    if (operand.get() == op.getVotes())
      memref::CopyOp::create(e, view(), buffer);
  }
  auto onBuffers =
      OnlineOp::create(e, TypeRange(), operands, op.getProperties());
  for (auto [from, to] : llvm::zip(op->getRegions(), onBuffers->getRegions()))
    to.takeBody(from);
  for (auto [result, buffer] :
       llvm::zip(op.getResults(), onBuffers.getOutputs()))
    result.replaceAllUsesWith(bufferization::ToTensorOp::create(
        e, result.getType(), buffer, /*restrict=*/true, /*writable=*/true));
  op.erase();
  return onBuffers;
}

namespace {

/// Writes an op on buffers as loops. A lane is one query of a block; the lanes
/// past its last query repeat that one.
class Decomposer {
public:
  Decomposer(OnlineOp op, int64_t lanes, int64_t blockKeys)
      : e(op), op(op), lanes(lanes), blockKeys(blockKeys),
        origin(getOrigin(e, op)), scale(getScale(e, op)),
        queries(channelScratch(op.getQuery())),
        accumulator(channelScratch(op.getValue())),
        scores(scratch({blockKeys, lanes})) {
    for (Value *row :
         {&runningMax, &runningSum, &blockMax, &shift, &decay, &partial})
      *row = scratch(lanes);
    if (op.getVotes()) {
      tileMax = scratch(lanes);
      maxBefore = scratch(lanes);
    }
  }

  void build() {
    Value q = op.getQuery();
    Expr end = origin.query + e.dim(q, kToken);
    e.loop(0, e.dim(q, kBatch), [&](Expr b) {
      e.loop(0, e.dim(q, kHead), [&](Expr h) {
        // Blocks are aligned in the whole, so none spans two rows of a table.
        e.loop(origin.query / lanes, ceilDiv(end, lanes), [&](Expr block) {
          Expr first = max(block * lanes, origin.query);
          Expr last = min((block + 1) * lanes, end) - 1;
          e.when(first <= last, [&] { attend(b, h, first, last); });
        });
      });
    });
  }

private:
  Value scratch(ArrayRef<int64_t> shape) {
    return memref::AllocaOp::create(e, MemRefType::get(shape, e.getF32Type()),
                                    e.getI64IntegerAttr(lanes > 1 ? 64 : 16));
  }

  /// Scratch for every channel of `tokens`, by lane.
  Value channelScratch(Value tokens) {
    int64_t channels = getHeadSize(tokens);
    if (ShapedType::isStatic(channels))
      return scratch({channels, lanes});
    return leadingRows(scratch({kMaxHeadSize, lanes}), e.dim(tokens, kChannel));
  }

  Value leadingRows(Value buffer, Expr count) {
    OpFoldResult zero = e.getIndexAttr(0), one = e.getIndexAttr(1);
    return memref::SubViewOp::create(
        e, buffer, ArrayRef{zero, zero},
        ArrayRef<OpFoldResult>{Value(count), e.getIndexAttr(lanes)},
        ArrayRef{one, one});
  }

  /// `output = body(inputs..., output)` for each lane.
  void perLane(ArrayRef<Value> inputs, Value output,
               function_ref<Expr(ArrayRef<Expr>)> body) {
    generic(e, llvm::map_to_vector(inputs, Indexed::leading),
            Indexed::leading(output),
            [&](ArrayRef<Expr> x) { return Exprs{body(x)}; });
  }

  void fill(Value buffer, double value) {
    linalg::FillOp::create(e, Value(e.f32(value)), buffer);
  }

  void attend(Expr b, Expr h, Expr first, Expr last) {
    batch = b;
    keyHead = (origin.head + h) / origin.group - origin.head / origin.group;
    block = {(origin.batch + b).toI32(),
             (origin.head + h).toI32(),
             first.toI32(),
             last.toI32(),
             {}};
    if (int64_t rows = op.getTileShape().queries; op.getTable())
      block.tableRow = {b, h, first / rows - origin.query / rows};
    KeyWalk walk(e, op, block, blockKeys);

    generic(e, {}, Indexed::leading(queries), [&](ArrayRef<Expr>) {
      Expr row = queryOfLane(1).toIndex() - origin.query;
      return Exprs{e.read(op.getQuery(), {b, h, row, loopIndex(e, 0)}).toF32()};
    });
    generic(e, {}, {Indexed::leading(runningMax), Indexed::leading(runningSum)},
            [&](ArrayRef<Expr>) {
              auto [maximum, sum] = walk.initialMaxAndSum(queryOfLane(0));
              return Exprs{maximum, sum};
            });
    fill(accumulator, 0);
    if (op.getVotes()) {
      perLane(runningMax, maxBefore, [](ArrayRef<Expr> x) { return x[0]; });
      fill(tileMax, -INFINITY);
    }

    e.loop(0, walk.getNumSteps(), [&](Expr step) {
      KeyBlock keys = walk.at(step);
      Expr remaining = e.dim(op.getKey(), kToken) - keys.first.toIndex();
      Value realScores = leadingRows(scores, clamp(remaining, 0, blockKeys));
      score(walk, keys, realScores);
      if (op.getVotes())
        vote(walk, keys);
      exponentiate(realScores);
      accumulate(keys, realScores);
    });

    e.loop(0, last - first + 1, [&](Expr lane) {
      finish({b, h, first - origin.query + lane}, lane);
    });
  }

  Expr queryOfLane(unsigned loop) {
    return min(block.first + loopIndex(e, loop).toI32(), block.last);
  }

  /// An element of k or v, for the key that the first loop counts.
  Expr readKey(Value tokens, const KeyBlock &keys, Expr channel) {
    Expr row = keys.first.toIndex() + loopIndex(e, 0);
    return e.read(tokens, {batch, keyHead, row, channel}).toF32();
  }

  /// Leaves the block's scores in `out`, and their maximum in `blockMax`.
  void score(KeyWalk &walk, const KeyBlock &keys, Value out) {
    fill(out, 0);
    generic(e, {{queries, {1, 2}}}, {{out, {0, 2}}}, [&](ArrayRef<Expr> x) {
      return Exprs{x[1] + x[0] * readKey(op.getKey(), keys, loopIndex(e, 1))};
    });
    auto key = [&] { return keys.first + loopIndex(e, 0).toI32(); };
    perLane({}, out, [&](ArrayRef<Expr> x) {
      return walk.score(x[0] * scale, queryOfLane(1), key());
    });
    if (!op.getMask().empty())
      e.when(walk.needsMask(keys), [&] {
        perLane({}, out, [&](ArrayRef<Expr> x) {
          return select(walk.isVisible(queryOfLane(1), key()), x[0], -INFINITY);
        });
      });
    fill(blockMax, -INFINITY);
    generic(e, Indexed::leading(out), {{blockMax, {1}}},
            [&](ArrayRef<Expr> x) { return Exprs{max(x[0], x[1])}; });
  }

  void vote(KeyWalk &walk, const KeyBlock &keys) {
    perLane(blockMax, tileMax,
            [&](ArrayRef<Expr> x) { return max(x[0], x[1]); });
    e.when(keys.closesTile, [&] {
      e.loop(0, e.index(lanes), [&](Expr lane) {
        walk.vote(keys, /*isRealRow=*/e.i1(true), e.read(tileMax, lane),
                  e.read(maxBefore, lane));
      });
      perLane(tileMax, maxBefore,
              [&](ArrayRef<Expr> x) { return max(x[0], x[1]); });
      fill(tileMax, -INFINITY);
    });
  }

  /// Turns scores into weights, and advances the maximum and the sum.
  void exponentiate(Value weights) {
    generic(e, Indexed::leading(blockMax),
            {Indexed::leading(runningMax), Indexed::leading(shift),
             Indexed::leading(decay)},
            [&](ArrayRef<Expr> x) {
              Expr maximum = max(x[0], x[1]);
              Expr finite = select(maximum == -INFINITY, 0, maximum);
              return Exprs{maximum, finite, exp(x[1] - finite)};
            });
    fill(partial, 0);
    generic(e, {{shift, {1}}}, Indexed::leading(weights),
            [&](ArrayRef<Expr> x) { return Exprs{exp(x[1] - x[0])}; });
    generic(e, Indexed::leading(weights), {{partial, {1}}},
            [&](ArrayRef<Expr> x) { return Exprs{x[0] + x[1]}; });
    perLane({decay, partial}, runningSum,
            [&](ArrayRef<Expr> x) { return x[2] * x[0] + x[1]; });
  }

  /// A block is summed apart, so that rounding errors grow slowly with length.
  void accumulate(const KeyBlock &keys, Value weights) {
    e.loop(0, e.dim(op.getValue(), kChannel), [&](Expr channel) {
      fill(partial, 0);
      generic(e, Indexed::leading(weights), {{partial, {1}}},
              [&](ArrayRef<Expr> x) {
                return Exprs{x[1] +
                             x[0] * readKey(op.getValue(), keys, channel)};
              });
      e.loop(0, e.index(lanes), [&](Expr lane) {
        Expr kept = e.read(accumulator, {channel, lane}) * e.read(decay, lane);
        e.write(kept + e.read(partial, lane), accumulator, {channel, lane});
      });
    });
  }

  void finish(const Exprs &row, Expr lane) {
    Expr sum = e.read(runningSum, lane);
    if (op.getLse())
      e.write(e.read(runningMax, lane) + log(sum), op.getLse(), row);
    e.loop(0, e.dim(op.getValue(), kChannel), [&](Expr channel) {
      Expr mean =
          select(sum == 0, 0, e.read(accumulator, {channel, lane}) / sum);
      e.write(mean, op.getOut(), {row[0], row[1], row[2], channel});
    });
  }

  Emitter e;
  OnlineOp op;
  int64_t lanes, blockKeys;
  Origin origin;
  Expr scale;
  Value queries, accumulator, scores;
  Value runningMax, runningSum, blockMax, shift, decay, partial, tileMax,
      maxBefore;

  /// The block that is being written.
  QueryBlock block;
  Expr batch, keyHead;
};

struct Decompose : impl::DecomposePassBase<Decompose> {
  using DecomposePassBase::DecomposePassBase;

  void runOnOperation() override {
    for (int64_t size : {queries.getValue(), keys.getValue()}) {
      if (size > 0 && TileShape::kUnit % size == 0)
        continue;
      getOperation()->emitError("attn-decompose needs sizes that divide ")
          << TileShape::kUnit << ", not " << size;
      return signalPassFailure();
    }
    if (failed(generalizeVariants(getOperation())))
      return signalPassFailure();
    for (OnlineOp op : collect<OnlineOp>(getOperation())) {
      if (op.hasPureTensorSemantics())
        op = bridgeToBuffers(op);
      Decomposer(op, queries, keys).build();
      op.erase();
    }
  }
};

} // namespace
} // namespace mlir::attn
