//===- AttnOps.cpp - Verifiers and shape rules ----------------------------===//

#include "attn/Dialect/Attn/IR/Attn.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::attn {

static constexpr StringLiteral kAxisNames[] = {"batch size", "number of heads",
                                               "length", "head size"};

/// A row of a list holds the number of key tiles plus one, as an i16.
static constexpr int64_t kMaxListTiles = 32765;

//===----------------------------------------------------------------------===//
// Shared by all ops
//===----------------------------------------------------------------------===//

static int64_t rankOf(Value array) {
  return cast<ShapedType>(array.getType()).getRank();
}

/// The output that follows the `required` ones, if any.
static Value optionalOutput(ValueRange outputs, size_t required) {
  return outputs.size() > required ? outputs[required] : Value();
}

static LogicalResult verifyOutputCount(DestinationStyleOpInterface op,
                                       int64_t required, StringRef names) {
  int64_t count = op.getNumDpsInits();
  if (count != required && count != required + 1)
    return op->emitOpError("outs must be ")
           << names << " and, optionally, lse, but there are " << count;
  if (!op.hasPureTensorSemantics() && !op.hasPureBufferSemantics())
    return op->emitOpError("takes tensors or memrefs, but not both");
  return success();
}

/// An absent array passes.
static LogicalResult verifyArray(Operation *op, const Twine &name, Value array,
                                 int64_t rank, Type element) {
  if (!array ||
      (rankOf(array) == rank && getElementTypeOrSelf(array) == element))
    return success();
  return op->emitOpError() << name << " must have rank " << rank
                           << " and element type " << element << ", but is "
                           << array.getType();
}

template <typename Op>
static LogicalResult verifyTokens(Op op) {
  Type element = getElementTypeOrSelf(op.getQuery());
  Type f32 = Float32Type::get(op.getContext());
  return success(succeeded(verifyArray(op, "k", op.getKey(), 4, element)) &&
                 succeeded(verifyArray(op, "v", op.getValue(), 4, element)) &&
                 succeeded(verifyArray(op, "out", op.getOut(), 4, element)) &&
                 succeeded(verifyArray(op, "lse", op.getLse(), 3, f32)));
}

static LogicalResult verifyTile(Operation *op, std::optional<ArrayAttr> tile) {
  auto supported = [](Attribute attr) {
    int64_t size = cast<IntegerAttr>(attr).getInt();
    return size > 0 && size <= TileShape::kLargest &&
           size % TileShape::kUnit == 0;
  };
  if (!tile || (tile->size() == 2 && llvm::all_of(*tile, supported)))
    return success();
  return op->emitOpError("tile must be two multiples of ")
         << TileShape::kUnit << ", up to " << TileShape::kLargest << ", but is "
         << *tile;
}

static void sameLeadingAxes(ShapeRules &rules, const NamedArray &array,
                            const NamedArray &like, int64_t count) {
  for (int64_t axis = 0; array.value && axis < count; ++axis)
    rules.same(array[axis], like[axis], kAxisNames[axis]);
}

/// `whole` is false for a tile, whose heads need not be whole groups.
template <typename Op>
static ShapeRules tokenRules(Op op, bool whole = true) {
  NamedArray q{"q", op.getQuery()}, k{"k", op.getKey()}, v{"v", op.getValue()};
  NamedArray out{"out", op.getOut()};
  ShapeRules rules;
  for (const NamedArray &array : {q, v})
    rules.within(array[kChannel], 1, kMaxHeadSize, kAxisNames[kChannel]);
  for (TokenAxis axis : {kBatch, kHead, kToken})
    rules.within(q[axis], 0, kMaxLength, kAxisNames[axis]);
  rules.within(k[kToken], 0, kMaxLength, kAxisNames[kToken]);
  for (TokenAxis axis : {kBatch, kChannel})
    rules.same(k[axis], q[axis], kAxisNames[axis]);
  if (whole)
    rules.divides(k[kHead], q[kHead], "the heads of k must divide those of q");
  sameLeadingAxes(rules, v, k, 3);
  sameLeadingAxes(rules, out, q, 3);
  rules.same(out[kChannel], v[kChannel], kAxisNames[kChannel]);
  sameLeadingAxes(rules, {"lse", op.getLse()}, q, 3);
  return rules;
}

/// `array` has a row for each query tile of each head.
static void rowPerQueryTile(ShapeRules &rules, const NamedArray &array,
                            Value query, TileShape tile) {
  NamedArray q{"q", query};
  sameLeadingAxes(rules, array, q, 2);
  rules.countsTiles(array[2], q[kToken], tile.queries, 0,
                    array.name + " must have a row for every " +
                        Twine(tile.queries) + " queries");
}

//===----------------------------------------------------------------------===//
// attn.dense
//===----------------------------------------------------------------------===//

Value DenseOp::getLse() { return optionalOutput(getOutputs(), 1); }

ShapeRules DenseOp::getShapeRules() {
  ShapeRules rules = tokenRules(*this);
  NamedArray q{"q", getQuery()}, k{"k", getKey()};
  if (!getAlign() && (getCausal() || getLeft() || getRight() || getSlopes()))
    rules.equal(k[kToken], q[kToken],
                "causal, a window and slopes need align unless q and k have "
                "the same length");
  for (const NamedArray &pairs :
       {NamedArray{"bias", getBias()}, NamedArray{"mask", getMask()}}) {
    if (!pairs.value)
      continue;
    for (TokenAxis axis : {kBatch, kHead, kToken})
      rules.broadcasts(pairs[axis], q[axis], kAxisNames[axis]);
    rules.broadcasts(pairs[3], k[kToken], kAxisNames[kToken]);
  }
  for (const NamedArray &perHead :
       {NamedArray{"slopes", getSlopes()}, NamedArray{"sink", getSink()}}) {
    if (perHead.value && rankOf(perHead.value) == 1)
      rules.same(perHead[0], q[kHead], kAxisNames[kHead]);
    else
      sameLeadingAxes(rules, perHead, q, 2);
  }
  return rules;
}

LogicalResult DenseOp::verify() {
  if (failed(verifyOutputCount(*this, 1, "out")) || failed(verifyTokens(*this)))
    return failure();
  if (getBias()) {
    Type bias = getElementTypeOrSelf(getBias());
    if (!bias.isF32() && bias != getElementTypeOrSelf(getQuery()))
      return emitOpError("bias must be f32 or of q's type, but is ") << bias;
  }
  return getShapeRules().verify(*this);
}

//===----------------------------------------------------------------------===//
// attn.skip_list
//===----------------------------------------------------------------------===//

Value SkipListOp::getLse() { return optionalOutput(getOutputs(), 2); }

ShapeRules SkipListOp::getShapeRules() {
  ShapeRules rules = tokenRules(*this);
  NamedArray q{"q", getQuery()}, k{"k", getKey()};
  TileShape tile = getTileShape();
  rules.within(k[kToken], 0, kMaxListTiles * tile.keys, kAxisNames[kToken]);
  if (getCausal())
    rules.equal(k[kToken], q[kToken],
                "causal needs q and k to have the same length");
  for (const NamedArray &list :
       {NamedArray{"the read list", getReadList()},
        NamedArray{"the write list", getWriteList()}}) {
    if (!list.value)
      continue;
    rowPerQueryTile(rules, list, getQuery(), tile);
    rules.countsTiles(list[3], k[kToken], tile.keys, 2,
                      "a row of " + list.name +
                          " must hold 2 values, and 1 for every " +
                          Twine(tile.keys) + " keys");
  }
  return rules;
}

LogicalResult SkipListOp::verify() {
  if (failed(verifyOutputCount(*this, 2, "out, the write list")) ||
      failed(verifyTokens(*this)) || failed(verifyTile(*this, getTile())) ||
      failed(verifyArray(*this, "the write list", getWriteList(), 4,
                         IntegerType::get(getContext(), 16))))
    return failure();
  if (getMustKeep().size() % 2 != 0)
    return emitOpError("must_keep takes pairs of a start and an end, but has ")
           << getMustKeep().size() << " values";
  return getShapeRules().verify(*this);
}

//===----------------------------------------------------------------------===//
// attn.merge
//===----------------------------------------------------------------------===//

Value MergeOp::getLse() { return optionalOutput(getOutputs(), 1); }

ShapeRules MergeOp::getShapeRules() {
  ShapeRules rules;
  NamedArray out{"out", getOut()};
  auto likeOut = [&](const NamedArray &array) {
    for (int64_t axis = 0; array.value && axis < rankOf(array.value); ++axis)
      rules.same(array[axis], out[axis], "size");
  };
  for (auto [n, part, lse] : llvm::enumerate(getParts(), getLses())) {
    likeOut({"part " + std::to_string(n), part});
    likeOut({"lse " + std::to_string(n), lse});
  }
  likeOut({"lse", getLse()});
  return rules;
}

LogicalResult MergeOp::verify() {
  if (failed(verifyOutputCount(*this, 1, "out")))
    return failure();
  if (getParts().empty() || getParts().size() != getLses().size())
    return emitOpError("needs at least one part, and an lse for each, but has ")
           << getParts().size() << " parts and " << getLses().size() << " lses";
  int64_t rank = rankOf(getOut());
  Type element = getElementTypeOrSelf(getOut());
  if (rank == 0 || !isa<BFloat16Type, Float16Type, Float32Type>(element))
    return emitOpError("out must be bf16, f16 or f32, with at least one axis, "
                       "but is ")
           << getOut().getType();
  Type f32 = Float32Type::get(getContext());
  for (auto [n, part, lse] : llvm::enumerate(getParts(), getLses()))
    if (failed(verifyArray(*this, "part " + Twine(n), part, rank, element)) ||
        failed(verifyArray(*this, "lse " + Twine(n), lse, rank - 1, f32)))
      return failure();
  if (failed(verifyArray(*this, "lse", getLse(), rank - 1, f32)))
    return failure();
  return getShapeRules().verify(*this);
}

//===----------------------------------------------------------------------===//
// attn.online
//===----------------------------------------------------------------------===//

Value OnlineOp::getLse() {
  return optionalOutput(getOutputs(), getVote().empty() ? 1 : 2);
}

ShapeRules OnlineOp::getShapeRules() {
  bool whole = getOrigin().empty();
  ShapeRules rules = tokenRules(*this, whole);
  NamedArray table{"table", getTable()}, votes{"votes", getVotes()};
  TileShape tile = getTileShape();
  if (table.value)
    rules.within(table[3], 1, kMaxLength / tile.keys, "width");
  for (const NamedArray &array : {table, votes})
    if (array.value && whole)
      rowPerQueryTile(rules, array, getQuery(), tile);
  if (votes.value)
    rules.countsTiles(votes[3], {"k", getKey(), kToken}, tile.keys, 0,
                      "a row of votes must hold 1 value for every " +
                          Twine(tile.keys) + " keys");
  return rules;
}

LogicalResult OnlineOp::verify() {
  bool votes = !getVote().empty();
  if (failed(verifyOutputCount(*this, votes ? 2 : 1,
                               votes ? "out, votes" : "out")) ||
      failed(verifyTokens(*this)) || failed(verifyTile(*this, getTile())) ||
      failed(verifyArray(*this, "votes", getVotes(), 4,
                         IntegerType::get(getContext(), 8))))
    return failure();
  if (!getTable() && (votes || getTile()))
    return emitOpError(votes ? "vote" : "tile") << " needs a table";
  if (!getOrigin().empty() && getOrigin().size() != 4)
    return emitOpError("origin must be a batch, a head, a query and a group "
                       "size, but has ")
           << getOrigin().size() << " values";
  return getShapeRules().verify(*this);
}

static LogicalResult verifyRegion(OnlineOp op, StringRef name, Region &region,
                                  TypeRange arguments, TypeRange results) {
  if (region.empty())
    return success();
  Block &block = region.front();
  if (block.getArgumentTypes() != arguments)
    return op.emitOpError()
           << name << " must take (" << arguments << "), but takes ("
           << block.getArgumentTypes() << ")";
  auto yield = dyn_cast<YieldOp>(block.back());
  if (!yield)
    return op.emitOpError() << name << " must end in attn.yield";
  if (yield->getOperandTypes() != results)
    return op.emitOpError()
           << name << " must yield (" << results << "), but yields ("
           << yield->getOperandTypes() << ")";

  auto isScalar = [](Type type) { return type.isIntOrIndexOrFloat(); };
  WalkResult walk = region.walk([&](Operation *inner) -> WalkResult {
    if (hasEffect<MemoryEffects::Write>(inner))
      return inner->emitOpError("writes memory, but ")
             << name << " may only read";
    if (!llvm::all_of(inner->getResultTypes(), isScalar))
      return inner->emitOpError("makes a value that is not a scalar, inside ")
             << name;
    return WalkResult::advance();
  });
  return failure(walk.wasInterrupted());
}

LogicalResult OnlineOp::verifyRegions() {
  Builder b(getContext());
  Type i1 = b.getI1Type(), i32 = b.getI32Type(), f32 = b.getF32Type();
  return failure(
      failed(verifyRegion(*this, "visit", getVisit(), {i32, i32, i32, i32},
                          {i32, i32, i32, i32})) ||
      failed(verifyRegion(*this, "score", getScore(), {f32, i32, i32, i32, i32},
                          {f32})) ||
      failed(
          verifyRegion(*this, "mask", getMask(), {i32, i32, i32, i32}, {i1})) ||
      failed(verifyRegion(*this, "initial", getInitial(), {i32, i32, i32},
                          {f32, f32})) ||
      failed(verifyRegion(*this, "vote", getVote(), {f32, f32}, {i1})));
}

} // namespace mlir::attn
