//===- Raise.cpp - Attention that is spelled out in linalg ----------------===//

#include "Inputs.h"
#include "Options.h"
#include "Softmax.h"

#include "attn/Dialect/Attn/Transforms/OnlineSemantics.h"
#include "attn/Dialect/Attn/Transforms/Passes.h"
#include "attn/Support/Generic.h"
#include "attn/Support/Simplify.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/Transforms/Transforms.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlir::attn {

#define GEN_PASS_DEF_RAISEPASS
#include "attn/Dialect/Attn/Transforms/Passes.h.inc"

using namespace raising;
using Kind = Formula::Kind;

/// A bias may be a product too, but of fewer heads or channels.
static const Formula *findProduct(const Formula &scores) {
  auto weightOf = [](const Formula &product) {
    const Placed &q = product[0].stored;
    std::optional<unsigned> axis = q.find({Role::Channel});
    auto type = cast<ShapedType>(q.tensor.getType());
    return std::pair(q.hasWholeBatch(),
                     static_cast<uint64_t>(axis ? type.getDimSize(*axis) : 1));
  };
  const Formula *best = nullptr;
  (void)scores.find([&](const Formula &part) {
    if (part.kind == Kind::Product &&
        (!best || weightOf(part) > weightOf(*best)))
      best = &part;
    return false;
  });
  return best;
}

/// What the loops of a contraction mean, if its input `values` is v.
static std::pair<Meanings, Batch> guessLoops(linalg::LinalgOp op,
                                             OpOperand *values) {
  auto isIndexedBy = [&](unsigned loop, bool isValues) {
    return llvm::any_of(op.getDpsInputOperands(), [&](OpOperand *input) {
      return (input == values) == isValues &&
             op.getMatchingIndexingMap(input).isFunctionOfDim(loop);
    });
  };
  AffineMap result = op.getMatchingIndexingMap(op.getDpsInitOperand(0));
  SmallVector<int64_t> sizes = op.getStaticLoopRanges();
  Meanings loops(sizes.size());
  for (unsigned loop : getReductions(op))
    loops[loop].role = Role::Key;
  Batch batch{op.getDpsInits()[0], {}};
  for (auto [axis, index] : llvm::enumerate(result.getResults())) {
    auto dim = dyn_cast<AffineDimExpr>(index);
    if (!dim || sizes[dim.getPosition()] == 1)
      continue;
    Meaning &loop = loops[dim.getPosition()];
    if (!isIndexedBy(dim.getPosition(), /*isValues=*/false)) {
      loop.role = Role::Channel;
    } else if (!isIndexedBy(dim.getPosition(), /*isValues=*/true)) {
      loop.role = Role::Query;
    } else {
      loop = {Role::Batch, static_cast<unsigned>(batch.axes.size())};
      batch.axes.push_back(axis);
    }
  }
  return {loops, batch};
}

/// Whether no element of `product` would be needed without `last`.
static bool feedsOnly(Operation *product, Operation *last) {
  SetVector<Operation *> chain;
  chain.insert(product);
  for (size_t n = 0; n < chain.size(); ++n) {
    if (!chain[n] || !wouldOpBeTriviallyDead(chain[n]))
      return false;
    for (Operation *user : chain[n]->getUsers())
      if (chain[n] != last && !isa<tensor::DimOp>(user))
        chain.insert(last->getBlock()->findAncestorOpInBlock(*user));
  }
  return true;
}

/// Why attention cannot take these tensors, or nothing.
static std::optional<std::string> findObstacle(const Tensors &tensors) {
  const auto &[q, k, v, out] = tensors;
  if (out.count(Role::Query) > 1 || out.count(Role::Channel) > 1 ||
      v.count(Role::Key) != 1 || v.has(Role::Channel) != out.has(Role::Channel))
    return "queries, keys and channels must each lie along one axis";
  Type type = getElementTypeOrSelf(q.tensor);
  if (!isTokenElement(type) || getElementTypeOrSelf(k.tensor) != type ||
      getElementTypeOrSelf(v.tensor) != type)
    return llvm::formatv("q, k and v must all be bf16, f16 or f32, but are "
                         "{0}, {1} and {2}",
                         type, getElementTypeOrSelf(k.tensor),
                         getElementTypeOrSelf(v.tensor));
  for (const Placed *tokens : {&q, &v})
    if (std::optional<unsigned> axis = tokens->find({Role::Channel}))
      if (int64_t size =
              cast<ShapedType>(tokens->tensor.getType()).getDimSize(*axis);
          size == 0 || size > kMaxHeadSize)
        return llvm::formatv("a head size must be from 1 to {0}, but is {1}",
                             kMaxHeadSize, size);
  return std::nullopt;
}

static bool fitsDense(const DenseOptions &options, const Frame &frame,
                      Type element) {
  if (options.mask && !frame.fitsPairs(options.mask->stored))
    return false;
  return !options.bias ||
         (frame.fitsPairs(options.bias->stored) &&
          llvm::is_contained<Type>(
              {element, Float32Type::get(element.getContext())},
              getElementTypeOrSelf(options.bias->stored.tensor)));
}

static Value buildDense(Emitter &e, Frame &frame, const DenseOptions &options,
                        Expr scale, Value empty) {
  auto [q, k, v] = frame.getTokens();
  for (const Formula *factor : options.factors)
    scale = scale * frame.emit(*factor).toF32();
  for (const Formula *divisor : options.divisors)
    scale = scale / frame.emit(*divisor).toF32();
  Value bias = options.bias ? frame.getPairs(options.bias->stored) : Value();
  Value mask = options.mask ? frame.getPairs(options.mask->stored) : Value();
  if (mask && options.maskHides)
    mask =
        generic(e, Indexed::leading(mask), Indexed::leading(emptyLike(e, mask)),
                [](ArrayRef<Expr> x) { return Exprs{!x[0]}; })[0];
  Value none, softcap = options.softcap ? e.f32(*options.softcap) : none;
  auto align = options.causal
                   ? AlignmentAttr::get(e.getContext(), Alignment::TopLeft)
                   : AlignmentAttr();
  return DenseOp::create(e, empty.getType(), q, k, v, scale, options.causal,
                         align, /*left=*/none, /*right=*/none, softcap, bias,
                         mask, /*slopes=*/none, /*sink=*/none, /*dropout=*/none,
                         /*seed=*/none, empty)
      .getResult(0);
}

static Value buildOnline(Emitter &e, Frame &frame, const Formula &scores,
                         const Formula &product, Expr scale, Value empty) {
  auto [q, k, v] = frame.getTokens();
  auto op = OnlineOp::create(e, empty.getType(), q, k, v, scale, empty);
  Type i32 = e.getI32Type();
  fillRegion(e, op.getScore(), {e.getF32Type(), i32, i32, i32, i32},
             [&](ArrayRef<Expr> x) {
               Point at{x[1].toIndex(), x[2].toIndex(), x[3].toIndex(),
                        x[4].toIndex(), Expr()};
               return Exprs{frame.emit(scores, at, &product, x[0]).toF32()};
             });
  return op.getResult(0);
}

/// Answers each tensor.dim from the inputs of the op that it asks about, so
/// that no question about a size keeps an op alive.
static void resolveSizes(Block *block) {
  MLIRContext *context = block->getParent()->getContext();
  SmallVector<Operation *> questions;
  block->walk([&](tensor::DimOp dim) { questions.push_back(dim); });
  RewritePatternSet patterns(context);
  memref::populateResolveRankedShapedTypeResultDimsPatterns(patterns);
  tensor::DimOp::getCanonicalizationPatterns(patterns, context);
  (void)applyOpPatternsGreedily(
      questions, std::move(patterns),
      GreedyRewriteConfig().setStrictness(
          GreedyRewriteStrictness::ExistingAndNewOps));
}

static void remark(Operation *op, const Twine &reason) {
  emitRemark(op->getLoc(), "not raised to attention: ") << reason;
}

/// Tries `op` as the product of the weights with v, its `factoring.input`.
/// Fails if the other factor holds no softmax, and then sets `isUndivided` if
/// it could be the numerator of one.
static LogicalResult raise(linalg::LinalgOp op, Factoring factoring,
                           bool &isUndivided) {
  Tracer tracer;
  auto [loops, batch] = guessLoops(op, factoring.input);
  const Formula &weights =
      tracer.trace(op, factoring.other, loops, batch).uncast();
  if (!weights.find(matchSoftmax)) {
    isUndivided |= weights.as<math::ExpOp>() && findProduct(weights);
    return failure();
  }
  auto leave = [&](const Twine &reason) {
    remark(op, reason);
    return success();
  };
  const Formula *scores = matchSoftmax(weights);
  if (!scores)
    return leave("the weights are changed after the softmax");
  if (!tracer.startsAtZero(op, loops, batch))
    return leave("the product with v is added to something other than zeros");
  const Formula *product = findProduct(*scores);
  if (!product)
    return leave("the scores are not an elementwise function of a product of "
                 "q and k that starts from zeros");

  Tensors direct{(*product)[0].stored, (*product)[1].stored,
                 placeOperand(*factoring.input, loops, batch),
                 placeOperand(*op.getDpsInitOperand(0), loops, batch)};
  if (std::optional<std::string> obstacle = findObstacle(direct))
    return leave(*obstacle);
  Operation *first = product->stored.tensor.getDefiningOp();
  if (first->getBlock() != op->getBlock())
    return leave("the two products are in different blocks");
  if (!feedsOnly(first, op))
    return leave("the scores or the weights have another use");

  Emitter e(op);
  auto [tensors, factor] = findInputs(direct, op->getResult(0));
  Frame frame(e, tensors);
  Type element = getElementTypeOrSelf(tensors.q.tensor);
  Value empty = frame.getEmptyOut(element);
  std::optional<DenseOptions> options = matchOptions(*scores, *product);
  Value out =
      options && fitsDense(*options, frame, element)
          ? buildDense(e, frame, *options, e.f32(factor), empty)
          : buildOnline(e, frame, *scores, *product, e.f32(factor), empty);
  op->getResult(0).replaceAllUsesWith(frame.restore(out));
  resolveSizes(op->getBlock());
  eraseDeadUpTo(op);
  return success();
}

static void raiseEitherWay(linalg::LinalgOp op) {
  bool isUndivided = false;
  for (Factoring factoring : getFactorings(op))
    if (succeeded(raise(op, factoring, isUndivided)))
      return;
  if (isUndivided)
    remark(op, "the weights are not divided by their sum before the product "
               "with v");
}

namespace {

struct Raise : impl::RaisePassBase<Raise> {
  void runOnOperation() override {
    // Raising one erases only ops that come before it.
    SmallVector<linalg::LinalgOp> products;
    getOperation()->walk([&](linalg::LinalgOp op) {
      if (op->getNumResults() == 1 && getPlainProducer(op->getResult(0)) &&
          !getFactorings(op).empty())
        products.push_back(op);
    });
    llvm::for_each(products, raiseEitherWay);
  }
};

} // namespace
} // namespace mlir::attn
