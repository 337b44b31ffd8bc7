//===- Addressable.cpp - Tensors that the copy engine can address ---------===//

#include "Addressable.h"

#include "attn/Dialect/Attn/IR/Sizes.h"
#include "attn/Support/Generic.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::attn {

static constexpr int64_t kAlignmentBytes = 16;

static int64_t elementBytes(Value tokens) {
  return cast<MemRefType>(tokens.getType()).getElementTypeBitWidth() / 8;
}

static int64_t chunkElements(Value tokens) {
  return kAlignmentBytes / elementBytes(tokens);
}

/// Otherwise an access may run on to the next 16 bytes, which may not be ours.
static bool hasWholeChunks(Value tokens) {
  int64_t channels = getHeadSize(tokens);
  return ShapedType::isStatic(channels) &&
         channels % chunkElements(tokens) == 0;
}

static Expr isAddressable(Emitter &e, Value tokens) {
  auto layout = memref::ExtractStridedMetadataOp::create(e, tokens);
  Expr base = e(memref::ExtractAlignedPointerAsIndexOp::create(e, tokens));
  Expr aligned =
      (base + e(layout.getOffset()) * elementBytes(tokens)) % kAlignmentBytes ==
      0;
  Exprs strides = e.all(layout.getStrides());
  for (Expr stride : ArrayRef(strides).drop_back())
    aligned = aligned && stride >= 0 && stride % chunkElements(tokens) == 0;
  return aligned && strides.back() == 1;
}

Addressable::Addressable(Emitter &e, Value tokens, bool mayBeInPlace,
                         Expr parts)
    : original(tokens), parts(parts),
      inPlace(mayBeInPlace ? isAddressable(e, tokens) : e.i1(false)) {
  auto type = cast<MemRefType>(tokens.getType());
  int64_t dynamic = ShapedType::kDynamic;
  SmallVector<int64_t> shape(type.getShape());
  auto mixedSizes = memref::getMixedSizes(e, e.getLoc(), tokens);
  Exprs sizes = e.dims(tokens), strides(4, e.index(1));
  if (parts.exists()) {
    inPlace = inPlace && parts == 1;
    shape[kBatch] = dynamic;
    sizes[kBatch] = sizes[kBatch] * parts;
    mixedSizes[kBatch] = Value(sizes[kBatch]);
  }
  auto anyLayout = MemRefType::get(
      shape, type.getElementType(),
      StridedLayoutAttr::get(e.getContext(), dynamic,
                             {dynamic, dynamic, dynamic, dynamic}));

  // The copy takes no room unless it is made. Its rows are padded.
  strides[kToken] =
      ceilDiv(sizes[kChannel], chunkElements(tokens)) * chunkElements(tokens);
  strides[kHead] = strides[kToken] * sizes[kToken];
  strides[kBatch] = strides[kHead] * sizes[kHead];
  Value storage = memref::AllocOp::create(
      e, MemRefType::get(dynamic, type.getElementType()),
      Value(select(inPlace, 0, strides[kBatch] * sizes[kBatch])));
  Value copy = memref::ReinterpretCastOp::create(
      e, anyLayout, storage, OpFoldResult(Value(e.index(0))), mixedSizes,
      llvm::to_vector_of<OpFoldResult>(toValues(strides)));
  view = select(inPlace, e(e.createOrFold<memref::CastOp>(anyLayout, tokens)),
                copy);
}

Addressable Addressable::read(Emitter &e, Value tokens, bool mayBeInPlace) {
  Addressable result(e, tokens, mayBeInPlace);
  e.when(!result.inPlace,
         [&] { memref::CopyOp::create(e, tokens, result.view); });
  return result;
}

Addressable Addressable::forReading(Emitter &e, Value tokens) {
  return read(e, tokens, /*mayBeInPlace=*/true);
}

Addressable Addressable::forReadingChunks(Emitter &e, Value tokens) {
  return read(e, tokens, hasWholeChunks(tokens));
}

Addressable Addressable::forWriting(Emitter &e, Value tokens, Expr parts) {
  return {e, tokens, hasWholeChunks(tokens), parts};
}

void Addressable::writeBack(Emitter &e) const {
  auto sumOfParts = [&](ArrayRef<Expr> at) {
    return sumOver(parts, [&](Expr part) {
      Exprs place(at);
      place[kBatch] = at[kBatch] * parts + part;
      return e.read(view, place).toF32();
    });
  };
  e.when(!inPlace, [&] {
    if (parts.exists())
      tabulate(e, original, sumOfParts);
    else
      memref::CopyOp::create(e, view, original);
  });
}

} // namespace mlir::attn
