//===- Addressable.cpp - Tensors that the copy engine can address ---------===//

#include "Addressable.h"

#include "attn/Dialect/Attn/IR/Attn.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::attn {

static constexpr int64_t kAlignmentBytes = 16, kElementBytes = 2;
static constexpr int64_t kAlignmentElements = kAlignmentBytes / kElementBytes;

static Expr isAddressable(Emitter &e, Value tokens) {
  auto layout = memref::ExtractStridedMetadataOp::create(e, tokens);
  Expr base = e(memref::ExtractAlignedPointerAsIndexOp::create(e, tokens));
  Expr aligned =
      (base + e(layout.getOffset()) * kElementBytes) % kAlignmentBytes == 0;
  Exprs strides = e.all(layout.getStrides());
  for (Expr stride : ArrayRef(strides).drop_back())
    aligned = aligned && stride >= 0 && stride % kAlignmentElements == 0;
  return aligned && strides.back() == 1;
}

Addressable::Addressable(Emitter &e, Value tokens, bool mayBeInPlace)
    : original(tokens),
      inPlace(mayBeInPlace ? isAddressable(e, tokens) : e.i1(false)) {
  auto type = cast<MemRefType>(tokens.getType());
  int64_t channels = getHeadSize(tokens), dynamic = ShapedType::kDynamic;
  auto anyLayout = MemRefType::get(
      type.getShape(), type.getElementType(),
      StridedLayoutAttr::get(e.getContext(), dynamic,
                             {dynamic, dynamic, dynamic, dynamic}));

  // The copy takes no room unless it is made.
  Value copy = memref::AllocOp::create(
      e,
      MemRefType::get({dynamic, dynamic, dynamic,
                       llvm::divideCeilSigned(channels, kAlignmentElements) *
                           kAlignmentElements},
                      type.getElementType()),
      ValueRange{select(inPlace, 0, e.dim(tokens, kBatch)),
                 e.dim(tokens, kHead), e.dim(tokens, kToken)});
  view = e.choose(
      inPlace,
      [&] { return e.createOrFold<memref::CastOp>(anyLayout, tokens); },
      [&] {
        // A static offset of 0 would not verify on an empty axis.
        SmallVector<OpFoldResult> zeros(4, Value(e.index(0))),
            ones(4, e.getIndexAttr(1));
        Value unpadded = memref::SubViewOp::create(
            e, copy, zeros, memref::getMixedSizes(e, e.getLoc(), tokens), ones);
        return e.createOrFold<memref::CastOp>(anyLayout, unpadded);
      });
}

Addressable Addressable::forReading(Emitter &e, Value tokens) {
  Addressable result(e, tokens, /*mayBeInPlace=*/true);
  e.when(!result.inPlace,
         [&] { memref::CopyOp::create(e, tokens, result.view); });
  return result;
}

Addressable Addressable::forWriting(Emitter &e, Value tokens) {
  // A store may run on to the next 16 bytes, which may not be ours.
  return {e, tokens,
          /*mayBeInPlace=*/getHeadSize(tokens) % kAlignmentElements == 0};
}

void Addressable::writeBack(Emitter &e) const {
  e.when(!inPlace, [&] { memref::CopyOp::create(e, view, original); });
}

} // namespace mlir::attn
