//===- DecodeOps.cpp - New tokens against a cache -------------------------===//

#include "Attention.h"

namespace mlir::attn {

static constexpr int64_t kMaxNewTokens = 16, kNvfp4Block = 16;

static Attention getArrays(DecodeOp op) {
  Attention arrays = Attention::forward(op, Statistic::Lse);
  arrays.allowWideHeads();
  if (op.getPages())
    arrays.freeKeys();
  if (op.getNvfp4()) {
    Type i8 = IntegerType::get(op.getContext(), 8);
    arrays.replaceOut({{"codes", i8, 2}, {"scales", i8, kNvfp4Block}},
                      kNvfp4Block);
  }
  return arrays;
}

Value DecodeOp::getLse() {
  return optionalValue(getOutputs(), getNvfp4() ? 2 : 1);
}

ShapeRules DecodeOp::getShapeRules() {
  ShapeRules rules = getArrays(*this).getShapeRules();
  NamedArray q{"q", getQuery()}, lengths{"lengths", getLengths()},
      pages{"pages", getPages()};
  rules.within(q[kToken], 1, kMaxNewTokens, kAxisNames[kToken]);
  for (const NamedArray &array : {lengths, pages})
    if (array.value)
      rules.same(array[kBatch], q[kBatch], kAxisNames[kBatch]);
  if (pages.value)
    rules.within(pages[1], 1, kMaxLength, "width");
  onePerHead(rules, {"sink", getSink()}, q.value);
  return rules;
}

LogicalResult DecodeOp::verify() {
  if (failed(getArrays(*this).verify()))
    return failure();
  int64_t page = getKey().getType().getDimSize(kToken);
  if (getPages() && ShapedType::isStatic(page) &&
      (page == 0 || page % kRunKeys != 0))
    return emitOpError("the page size must be a positive multiple of ")
           << kRunKeys << ", but is " << page;
  return getShapeRules().verify(*this);
}

} // namespace mlir::attn
