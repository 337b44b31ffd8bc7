//===- OnlineOps.cpp - The generic form -----------------------------------===//

#include "Attention.h"

#include "attn/Support/Walk.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::attn {

//===----------------------------------------------------------------------===//
// Shared by forward and backward
//===----------------------------------------------------------------------===//

static Statistic getStatistic(OnlineOpInterface op) {
  return op.getArgmax() ? Statistic::Index : Statistic::Lse;
}

static void optionRules(ShapeRules &rules, OnlineOpInterface op, bool whole) {
  if (!op.getGrid().empty())
    rules.same({"k", op.getKey(), kToken}, {"q", op.getQuery(), kToken},
               kAxisNames[kToken]);
  if (!op.getOffsets().empty())
    offsetRules(rules, op.getOffsets(), op.getQuery());
  NamedArray table{"table", op.getTable()};
  TileShape tile = op.getTileShape();
  if (table.value)
    rules.within(table[3], 1, kMaxLength / tile.keys, "width");
  if (whole)
    rowPerQueryTile(rules, table, op.getQuery(), tile);
}

static LogicalResult verifyGridOptions(OnlineOpInterface op) {
  if (op.getGrid().empty())
    return verifyNeeds(op, "dilation", op.getDilation().has_value(), "a grid",
                       false);
  // The host evaluates it, too.
  if (containsOp(op.getVisit(), [](Operation *inner) {
        return llvm::any_of(inner->getOperandTypes(),
                            llvm::IsaPred<ShapedType>);
      }))
    return op.emitOpError("on a grid, visit must not read a tensor");
  return verifyGrid(op, op.getGrid().size(), op.getDilation());
}

static LogicalResult verifyOneForm(OnlineOpInterface op) {
  auto forward = dyn_cast<OnlineOp>(*op);
  SmallVector<StringRef> forms;
  if (!op.getGrid().empty())
    forms.push_back("a grid");
  if (!op.getOffsets().empty())
    forms.push_back("offsets");
  if (forward && (forward.getSplits() || !forward.getAddress().empty()))
    forms.push_back(forward.getSplits() ? "splits" : "address");
  if (op.getTable() || op.getArgmax())
    forms.push_back(op.getTable() ? "table" : "argmax");
  if (forms.size() > 1)
    return op.emitOpError(forms[0] + " takes no " + forms[1]);
  return op.getOffsets().empty() ? success()
                                 : verifyOffsets(op, op.getOffsets());
}

static LogicalResult verifyOptions(OnlineOpInterface op,
                                   std::optional<ArrayAttr> tile) {
  for (auto [name, region] : {std::pair("weight", &op.getWeight()),
                              {"initial", &op.getInitial()},
                              {"output", &op.getOutput()}})
    if (op.getArgmax() && !region->empty())
      return op.emitOpError("argmax takes no ") << name;
  return failure(failed(verifyOneForm(op)) || failed(verifyGridOptions(op)) ||
                 failed(verifyTile(op, tile)) ||
                 failed(verifyNeeds(op, "tile", tile.has_value(), "a table",
                                    op.getTable() != nullptr)));
}

static LogicalResult verifySharedRegions(OnlineOpInterface op) {
  Builder b(op.getContext());
  Type i1 = b.getI1Type(), i32 = b.getI32Type(), f32 = b.getF32Type();
  SmallVector<Type> four(4, i32), pair(4 + 2 * op.getGrid().size(), i32),
      scored(pair);
  scored.insert(scored.begin(), f32);
  return failure(
      failed(verifyRegion(op, "visit", op.getVisit(), four, four)) ||
      failed(verifyRegion(op, "score", op.getScore(), scored, {f32})) ||
      failed(verifyRegion(op, "mask", op.getMask(), four, {i1})) ||
      failed(verifyRegion(op, "weight", op.getWeight(), pair, {f32})) ||
      failed(verifyRegion(op, "initial", op.getInitial(), {i32, i32, i32},
                          {f32, f32})));
}

//===----------------------------------------------------------------------===//
// attn.online
//===----------------------------------------------------------------------===//

static Attention getArrays(OnlineOp op) {
  SmallVector<std::string, 1> others(op.getVote().empty() ? 0 : 1, "votes");
  Attention arrays = Attention::forward(op, getStatistic(op), others);
  bool isAddressed = !op.getAddress().empty();
  if (isAddressed)
    arrays.freeKeys();
  if (isAddressed && !op.getSplits())
    arrays.allowParts();
  if (op.getSplits() || (isAddressed && !op.getOutputs().empty() &&
                         getElementTypeOrSelf(op.getOut()).isF32()))
    arrays.allowWideHeads();
  if (op.getStores())
    arrays.replaceOut(
        getStored(op.getOutput(), op.getStores(), op.getOutputs()),
        getOutputWidth(op.getOutput()));
  return arrays;
}

static LogicalResult verifySplitOptions(OnlineOp op) {
  bool address = !op.getAddress().empty(), keys = op.getKeys() != nullptr,
       splits = op.getSplits() != nullptr;
  if (splits && !op.getOrigin().empty())
    return op.emitOpError("splits takes no origin");
  return failure(
      failed(verifyTogether(op, "address", address, "keys", keys)) ||
      failed(verifyNeeds(op, "paged", op.getPaged(), "address", address)) ||
      failed(verifyNeeds(op, "transposed_v", op.getTransposedV(), "address",
                         address)) ||
      failed(verifyNeeds(op, "output beside address",
                         address && !op.getOutput().empty(), "splits",
                         splits)));
}

static LogicalResult verifyOutputOptions(OnlineOp op) {
  if (failed(verifyStores(op, op.getOutput(), op.getStores(), op.getOutputs())))
    return failure();
  if (!op.getStores() || op.getSplits())
    return success();
  if (getOutputWidth(op.getOutput()) > 1)
    return op.emitOpError("an output of several elements needs splits");
  for (Value array : op.getStoredArrays())
    if (Type element = getElementTypeOrSelf(array); !isTokenElement(element))
      return op.emitOpError("an output of ") << element << " needs splits";
  return success();
}

Value OnlineOp::getLse() {
  size_t before = getStoredArrays().size() + (getVote().empty() ? 0 : 1);
  return getArgmax() ? Value() : optionalValue(getOutputs(), before);
}

Value OnlineOp::getIndex() {
  return getArgmax() ? optionalValue(getOutputs(), 1) : Value();
}

ShapeRules OnlineOp::getShapeRules() {
  bool whole = getOrigin().empty();
  ShapeRules rules = getArrays(*this).getShapeRules(whole);
  optionRules(rules, *this, whole);
  NamedArray votes{"votes", getVotes()};
  TileShape tile = getTileShape();
  if (whole)
    rowPerQueryTile(rules, votes, getQuery(), tile);
  if (votes.value)
    rules.countsTiles(votes[3], {"k", getKey(), kToken}, tile.keys, 0,
                      "a row of votes must hold 1 value for every " +
                          Twine(tile.keys) + " keys");
  return rules;
}

LogicalResult OnlineOp::verify() {
  bool votes = !getVote().empty();
  if (votes && getArgmax())
    return emitOpError("argmax takes no vote");
  if (failed(verifySplitOptions(*this)) || failed(verifyOutputOptions(*this)) ||
      failed(getArrays(*this).verify()) ||
      failed(verifyArray(*this, {"votes", getVotes()}, 4,
                         IntegerType::get(getContext(), 8))) ||
      failed(verifyNeeds(*this, "vote", votes, "a table",
                         getTable() != nullptr)) ||
      failed(verifyNeeds(*this, "bound", !getBound().empty(), "argmax",
                         getArgmax())) ||
      failed(verifyNeeds(*this, "ceiling", !getCeiling().empty(), "argmax",
                         getArgmax())) ||
      failed(verifyOptions(*this, getTile())))
    return failure();
  if (!getOrigin().empty() && getOrigin().size() != 4)
    return emitOpError("origin must be a batch, a head, a query and a group "
                       "size, but has ")
           << getOrigin().size() << " values";
  return getShapeRules().verify(*this);
}

LogicalResult OnlineOp::verifyRegions() {
  Builder b(getContext());
  Type i1 = b.getI1Type(), i32 = b.getI32Type(), f32 = b.getF32Type();
  return failure(
      failed(verifySharedRegions(*this)) ||
      failed(verifyRegion(*this, "bound", getBound(), {f32, i32, i32, i32, i32},
                          {f32})) ||
      failed(verifyRegion(*this, "ceiling", getCeiling(),
                          {f32, i32, i32, i32, i32, i32}, {f32})) ||
      failed(verifyRegion(*this, "address", getAddress(), {i32, i32},
                          {i32, i32, i32})) ||
      failed(
          verifyOutputRegion(*this, getOutput(), getStores(), getOutputs())) ||
      failed(verifyRegion(*this, "vote", getVote(), {f32, f32}, {i1})));
}

//===----------------------------------------------------------------------===//
// attn.online_backward
//===----------------------------------------------------------------------===//

static Attention getArrays(OnlineBackwardOp op) {
  SmallVector<NamedArray, 3> learned;
  for (auto [n, array] : llvm::enumerate(op.getWrt()))
    learned.push_back({"wrt " + std::to_string(n), array});
  return Attention::backward(op, getStatistic(op), learned);
}

ShapeRules OnlineBackwardOp::getShapeRules() {
  ShapeRules rules = getArrays(*this).getShapeRules();
  optionRules(rules, *this, /*whole=*/true);
  return rules;
}

LogicalResult OnlineBackwardOp::verify() {
  for (auto [n, array] : llvm::enumerate(getWrt())) {
    if (!isa<FloatType>(getElementTypeOrSelf(array)))
      return emitOpError("wrt ")
             << n << " must hold floats, but is " << array.getType();
    if (llvm::is_contained(getWrt().take_front(n), array))
      return emitOpError("wrt ") << n << " repeats an earlier one";
  }
  return failure(failed(getArrays(*this).verify()) ||
                 failed(verifyNeeds(*this, "tau", getTau() != nullptr, "argmax",
                                    getArgmax())) ||
                 failed(verifyOptions(*this, getTile())) ||
                 failed(getShapeRules().verify(*this)));
}

LogicalResult OnlineBackwardOp::verifyRegions() {
  Builder b(getContext());
  Type i32 = b.getI32Type();
  return failure(failed(verifySharedRegions(*this)) ||
                 failed(verifyRegion(*this, "output", getOutput(),
                                     {i32, i32, i32, i32, b.getF32Type()},
                                     {getElementTypeOrSelf(getQuery())})));
}

//===----------------------------------------------------------------------===//
// attn.plan_tiles
//===----------------------------------------------------------------------===//

ShapeRules PlanTilesOp::getShapeRules() {
  NamedArray q{"q", getQuery()}, k{"k", getKey()},
      table{"table", getOutputs().front()};
  ShapeRules rules;
  for (const Axis &axis : {q[kBatch], q[kHead], q[kToken], k[kToken]})
    rules.within(axis, 0, kMaxLength, kAxisNames[axis.index]);
  for (TokenAxis axis : {kBatch, kHead})
    rules.broadcasts(table[axis], q[axis], kAxisNames[axis]);
  rules.countsTiles(table[2], q[kToken], TileShape::kUnit, 0,
                    "table must have a row for every 128 queries");
  rules.countsTiles(
      table[3], k[kToken], TileShape::kUnit, 1,
      "a row of table must hold a count, and 1 value for every 128 keys");
  return rules;
}

LogicalResult PlanTilesOp::verify() {
  return failure(failed(verifyOutputs(*this, {"table"})) ||
                 failed(verifyArray(*this, {"table", getOutputs().front()}, 4,
                                    IntegerType::get(getContext(), 32))) ||
                 failed(getShapeRules().verify(*this)));
}

LogicalResult PlanTilesOp::verifyRegions() {
  Builder b(getContext());
  return verifyRegion(*this, "mask", getMask(),
                      SmallVector<Type>(4, b.getI32Type()), {b.getI1Type()});
}

} // namespace mlir::attn
