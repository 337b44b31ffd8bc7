//===- SkipListOps.cpp - Skip-list attention ------------------------------===//

#include "Attention.h"

namespace mlir::attn {

/// A row of a list holds the number of key tiles plus one, as an i16.
static constexpr int64_t kMaxListTiles = 32765;

static Attention getArrays(SkipListOp op) {
  return Attention::forward(op, Statistic::Lse, {"the write list"});
}

static Attention getArrays(SkipListBackwardOp op) {
  return Attention::backward(op, Statistic::Lse);
}

template <typename Op>
static ShapeRules skipListRules(Op op, Value writeList = {}) {
  ShapeRules rules = getArrays(op).getShapeRules();
  NamedArray q{"q", op.getQuery()}, k{"k", op.getKey()};
  TileShape tile = op.getTileShape();
  rules.within(k[kToken], 0, kMaxListTiles * tile.keys, kAxisNames[kToken]);
  if (op.getCausal())
    rules.equal(k[kToken], q[kToken],
                "causal needs q and k to have the same length");
  for (const NamedArray &list : {NamedArray{"the read list", op.getReadList()},
                                 NamedArray{"the write list", writeList}}) {
    if (!list.value)
      continue;
    rowPerQueryTile(rules, list, q.value, tile);
    rules.countsTiles(list[3], k[kToken], tile.keys, 2,
                      "a row of " + list.name +
                          " must hold 2 values, and 1 for every " +
                          Twine(tile.keys) + " keys");
  }
  return rules;
}

Value SkipListOp::getLse() { return optionalValue(getOutputs(), 2); }

ShapeRules SkipListOp::getShapeRules() {
  return skipListRules(*this, getWriteList());
}

LogicalResult SkipListOp::verify() {
  if (failed(getArrays(*this).verify()) ||
      failed(verifyTile(*this, getTile())) ||
      failed(verifyArray(*this, {"the write list", getWriteList()}, 4,
                         IntegerType::get(getContext(), 16))))
    return failure();
  if (getMustKeep().size() % 2 != 0)
    return emitOpError("must_keep takes pairs of a start and an end, but has ")
           << getMustKeep().size() << " values";
  return getShapeRules().verify(*this);
}

ShapeRules SkipListBackwardOp::getShapeRules() { return skipListRules(*this); }

LogicalResult SkipListBackwardOp::verify() {
  return failure(failed(getArrays(*this).verify()) ||
                 failed(verifyTile(*this, getTile())) ||
                 failed(getShapeRules().verify(*this)));
}

} // namespace mlir::attn
