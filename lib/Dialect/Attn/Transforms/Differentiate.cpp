//===- Differentiate.cpp - A backward entry from a forward one ------------===//

#include "attn/Dialect/Attn/IR/Attn.h"
#include "attn/Dialect/Attn/Transforms/Elementwise.h"
#include "attn/Dialect/Attn/Transforms/Passes.h"
#include "attn/Support/Generic.h"
#include "attn/Support/Simplify.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::attn {

#define GEN_PASS_DEF_DIFFERENTIATEPASS
#include "attn/Dialect/Attn/Transforms/Passes.h.inc"

static constexpr StringLiteral kDifferentiableAttr = "attn.differentiable";
static constexpr StringLiteral kConstantAttr = "attn.constant";

static bool isFloatTensor(Value value) {
  return isa<RankedTensorType>(value.getType()) &&
         isa<FloatType>(getElementTypeOrSelf(value));
}

static bool isHard(Operation *op) {
  auto online = dyn_cast<OnlineOp>(op);
  return isa<GumbelOp>(op) || (online && online.getArgmax());
}

/// The lse or the index, which alone has no axis of channels. May be null.
static Value getStatistic(Operation *op) {
  auto rankOf = [](Value x) { return cast<ShapedType>(x.getType()).getRank(); };
  Value last = op->getResults().back();
  return rankOf(last) < rankOf(op->getResult(0)) ? last : Value();
}

namespace {

struct Options {
  bool deterministic = false;
  FloatAttr tau;
};

/// Writes the backward op of a forward one.
struct BackwardBuilder {
  Emitter &e;
  /// The tensors that are to get a gradient, if they have one.
  ArrayRef<Value> learned;
  bool deterministic;
  Value tau = {};
  SmallVector<Value> saved = {}, grads = {};
  /// What each of the op's results is the gradient of.
  SmallVector<Value> inputs = {};

  Operation *build(DenseOp op) {
    bool bias = learn(op.getBias()), slopes = learn(op.getSlopes()),
         sink = learn(op.getSink());
    return create<DenseBackwardOp>(
        op, op.getCausal(), op.getAlignAttr(), op.getLeft(), op.getRight(),
        op.getSoftcap(), op.getBias(), op.getMask(), op.getSlopes(),
        op.getSink(), op.getDropout(), op.getSeed(), bias, slopes, sink);
  }

  Operation *build(VarlenOp op) {
    bool slopes = learn(op.getSlopes()), sink = learn(op.getSink());
    return create<VarlenBackwardOp>(
        op, op.getOffsets(), op.getCausal(), op.getAlignAttr(), op.getLeft(),
        op.getRight(), op.getSoftcap(), op.getSlopes(), op.getSink(),
        op.getDropout(), op.getSeed(), slopes, sink);
  }

  Operation *build(GumbelOp op) {
    return create<GumbelBackwardOp>(op, op.getCausal(), op.getAlignAttr(),
                                    op.getSlopes(), op.getNoise(), op.getSeed(),
                                    tau, learn(op.getSlopes()));
  }

  Operation *build(IndexedNeighborhoodOp op) {
    bool bias = learn(op.getBias()), key = learn(op.getBlankK()),
         value = learn(op.getBlankV());
    return create<IndexedNeighborhoodBackwardOp>(
        op, op.getMembers(), op.getPlan(), op.getBias(), op.getMask(),
        op.getBlankK(), op.getBlankV(), /*reverse=*/ValueRange(), bias, key,
        value);
  }

  Operation *build(NeighborhoodOp op) {
    if (op.getExtraKey())
      inputs = {op.getExtraKey(), op.getExtraValue()};
    return create<NeighborhoodBackwardOp>(
        op, op.getGrid(), op.getKernel(), op.getStrideAttr(),
        op.getDilationAttr(), op.getCausalAttr(), op.getPositionBias(),
        op.getExtraKey(), op.getExtraValue(), learn(op.getPositionBias()));
  }

  Operation *build(SkipListOp op) {
    return create<SkipListBackwardOp>(op, op.getCausal(), op.getTileAttr(),
                                      op.getReadList());
  }

  Operation *build(MergeOp op) {
    llvm::append_range(inputs, op.getParts());
    llvm::append_range(inputs, op.getLses());
    SmallVector<Value> outputs = makeOutputs();
    return MergeBackwardOp::create(e, ValueRange(outputs).getTypes(),
                                   op.getParts(), op.getLses(), grads, outputs);
  }

  /// Takes the regions from `op`.
  Operation *build(OnlineOp op) {
    auto isRead = [&](Value tensor) {
      return llvm::any_of(tensor.getUsers(), [&](Operation *user) {
        Region *region = user->getParentRegion();
        return isa<tensor::ExtractOp>(user) &&
               (op.getScore().isAncestor(region) ||
                op.getWeight().isAncestor(region) ||
                op.getInitial().isAncestor(region) ||
                op.getOutput().isAncestor(region));
      });
    };
    SmallVector<Value> wrt = llvm::filter_to_vector(learned, isRead);
    inputs = wrt;
    Region output;
    output.takeBody(op.getOutput());
    // What the region was given is not among the results, and is computed
    // again.
    if (!output.empty()) {
      op.removeStoresAttr();
      saved.front() = e.clone(*op)->getResult(0);
    }
    auto backward = create<OnlineBackwardOp>(
        op, op.getArgmax(), op.getTable(), op.getTileAttr(), op.getGrid(),
        op.getDilationAttr(), op.getOffsets(), tau, wrt);
    backward.getVisit().takeBody(op.getVisit());
    backward.getScore().takeBody(op.getScore());
    backward.getMask().takeBody(op.getMask());
    backward.getWeight().takeBody(op.getWeight());
    backward.getInitial().takeBody(op.getInitial());
    backward.getOutput().takeBody(output);
    return backward;
  }

private:
  bool learn(Value option) {
    if (!llvm::is_contained(learned, option))
      return false;
    inputs.push_back(option);
    return true;
  }

  SmallVector<Value> makeOutputs() {
    return llvm::map_to_vector(inputs,
                               [&](Value x) { return emptyLike(e, x); });
  }

  template <typename BackwardOp, typename Op, typename... Rest>
  BackwardOp create(Op op, Rest... options) {
    inputs.insert(inputs.begin(), {op.getQuery(), op.getKey(), op.getValue()});
    SmallVector<Value> outputs = makeOutputs();
    return BackwardOp::create(e, ValueRange(outputs).getTypes(), op.getQuery(),
                              op.getKey(), op.getValue(), op.getScale(), saved,
                              grads, deterministic, options..., outputs);
  }
};

} // namespace

static bool isForInference(Operation *op) {
  return TypeSwitch<Operation *, bool>(op)
      .Case([](DecodeOp) { return true; })
      .Case([](MergeOp merge) { return merge.getStacked(); })
      .Case([](OnlineOp online) {
        return online.getSplits() || !online.getAddress().empty();
      })
      .Default(false);
}

/// Backward takes its saved arrays from what `function` returns.
static LogicalResult verifyReturned(func::FuncOp function, ValueRange results,
                                    Operation *op) {
  for (auto [n, result] : llvm::enumerate(results))
    if (result.getDefiningOp() != op ||
        llvm::is_contained(results.take_front(n), result))
      return function.emitError("a differentiable function must return "
                                "different results of one op, but result ")
             << n << " is not one";

  if (!llvm::is_contained(results, op->getResult(0)))
    return function.emitError("a differentiable function must return out");
  if (!isa<MergeOp>(op) && !llvm::is_contained(results, getStatistic(op)))
    return function.emitError("a differentiable function must return ")
           << (isHard(op) ? "the index" : "lse") << ", which backward needs";
  return success();
}

static LogicalResult verifyHasBackward(OnlineOp op) {
  if (!op.getOrigin().empty())
    return op.emitOpError("has an origin, and a tile has no gradients of its "
                          "own; differentiate before tiling");
  if (op.getStoredArrays().size() > 1 ||
      getElementTypeOrSelf(op.getOut()) != getElementTypeOrSelf(op.getQuery()))
    return op.emitOpError(
        "has gradients only if output stores one array, of q's type");
  return success();
}

/// The op whose results `function` returns.
static FailureOr<Operation *> findAttention(func::FuncOp function) {
  if (!function.isPublic() || !function.getBody().hasOneBlock())
    return function.emitError(
        "a differentiable function must be public, with a body of one block");
  ValueRange results = function.front().getTerminator()->getOperands();
  Operation *op = results.empty() ? nullptr : results[0].getDefiningOp();
  if (isElementwise(op))
    return op;
  if (isa_and_present<DeformableOp, DeformablePointsOp, GatherOp>(op))
    return op->emitOpError("is not differentiated by this pass; write its "
                           "gradients with ")
           << op->getName().getStringRef() << "_backward";
  if (op && isForInference(op))
    return op->emitOpError(
        "is for inference in this form, and has no backward");
  if (!isa_and_present<DenseOp, GumbelOp, IndexedNeighborhoodOp, MergeOp,
                       NeighborhoodOp, OnlineOp, SkipListOp, VarlenOp>(op))
    return function.emitError("a differentiable function must return the "
                              "results of a forward attention op");
  auto online = dyn_cast<OnlineOp>(op);
  if (failed(verifyReturned(function, results, op)) ||
      (online && failed(verifyHasBackward(online))))
    return failure();
  return op;
}

static FailureOr<Options> parseOptions(func::FuncOp function, Operation *op) {
  Attribute attr = function->getAttr(kDifferentiableAttr);
  if (isa<UnitAttr>(attr))
    return Options{};
  auto dictionary = dyn_cast<DictionaryAttr>(attr);
  Options options;
  if (dictionary)
    options = {dictionary.getAs<UnitAttr>("deterministic") != nullptr,
               dictionary.getAs<FloatAttr>("tau")};
  size_t known = (options.deterministic ? 1 : 0) + (options.tau ? 1 : 0);
  if (!dictionary || dictionary.size() != known)
    return function.emitError(kDifferentiableAttr)
           << " takes a dictionary of deterministic, with no value, and a "
              "float tau, but is "
           << attr;
  if (options.tau && !isHard(op))
    return function.emitError("tau needs attn.gumbel or argmax");
  if (options.tau && !(options.tau.getValueAsDouble() > 0))
    return function.emitError("tau must be positive, but is ") << options.tau;
  return options;
}

/// The inputs that are to get a gradient. One whose values reach `op` by
/// another way than as an operand or a region's read would miss some of it.
static FailureOr<SmallVector<Value>> findLearned(func::FuncOp function,
                                                 Operation *op) {
  SmallVector<Value> learned;
  for (auto [n, input] : llvm::enumerate(function.getArguments())) {
    if (!isFloatTensor(input) || function.getArgAttr(n, kConstantAttr))
      continue;
    for (Operation *user : input.getUsers())
      if (!isElementwise(op) && user != op && !isa<tensor::DimOp>(user) &&
          !(isa<tensor::ExtractOp>(user) && op->isAncestor(user)))
        return emitError(user->getLoc(), "input ")
               << n << " is used by " << user->getName()
               << ", but a gradient passes only through the function's last "
                  "attention op and the reads in its regions; mark the input "
               << kConstantAttr << " if it needs none";
    learned.push_back(input);
  }
  return learned;
}

/// Turns `function`, a copy of the forward one, into its backward.
static LogicalResult reverse(func::FuncOp function, Operation *op,
                             const Options &options, ArrayRef<Value> learned) {
  Block &body = function.front();
  Operation *ret = body.getTerminator();
  auto addArgument = [&](Value like) {
    return body.addArgument(like.getType(), like.getLoc());
  };
  IRMapping given, gradients;
  for (Value result : ret->getOperands())
    given.map(result, addArgument(result));
  for (Value result :
       llvm::make_filter_range(ret->getOperands(), isFloatTensor))
    gradients.map(result, addArgument(result));

  Emitter e(op);
  BackwardBuilder builder{e, learned, options.deterministic};
  if (options.tau)
    builder.tau = e.f32(options.tau.getValueAsDouble());
  for (Value result : {Value(op->getResult(0)), getStatistic(op)}) {
    bool hasGradient = gradients.contains(result);
    if (hasGradient)
      builder.grads.push_back(gradients.lookup(result));
    // The index alone says what out was.
    if (given.contains(result) && !(hasGradient && isHard(op)))
      builder.saved.push_back(given.lookup(result));
  }
  Operation *backward =
      TypeSwitch<Operation *, Operation *>(op)
          .Case<DenseOp, GumbelOp, IndexedNeighborhoodOp, MergeOp,
                NeighborhoodOp, OnlineOp, SkipListOp, VarlenOp>(
              [&](auto forward) { return builder.build(forward); });

  SmallVector<Value> results;
  for (Value input : learned) {
    SmallVector<Value> terms;
    for (auto [of, term] : llvm::zip(builder.inputs, backward->getResults()))
      if (of == input)
        terms.push_back(term);
    if (!terms.empty())
      results.push_back(terms.size() == 1
                            ? terms.front()
                            : addUp(e, terms, emptyLike(e, input)));
  }
  if (results.empty())
    return function.emitError("no input takes a gradient");
  ret->setOperands(results);
  function.setType(
      e.getFunctionType(body.getArgumentTypes(), ret->getOperandTypes()));

  // Of the forward function, only the set-up that backward needs is left.
  while (ret->getPrevNode() != op)
    ret->getPrevNode()->erase();
  op->erase();
  eraseDeadUpTo(ret);
  return success();
}

static LogicalResult differentiate(func::FuncOp function,
                                   SymbolTable &symbols) {
  std::string name = (function.getName() + "_backward").str();
  if (symbols.lookup(name))
    return function.emitError("its gradients need the name @")
           << name << ", which is taken";
  func::FuncOp copy = function.clone();
  copy.setName(name);
  symbols.insert(copy, std::next(function->getIterator()));

  FailureOr<Operation *> op = findAttention(copy);
  if (failed(op))
    return failure();
  FailureOr<Options> options = parseOptions(copy, *op);
  FailureOr<SmallVector<Value>> learned = findLearned(copy, *op);
  if (failed(options) || failed(learned))
    return failure();

  function->removeAttr(kDifferentiableAttr);
  for (unsigned n : llvm::seq(function.getNumArguments()))
    function.removeArgAttr(n, kConstantAttr);
  copy->removeAttr(kDifferentiableAttr);
  copy.removeArgAttrsAttr();
  copy.removeResAttrsAttr();
  return isElementwise(*op) ? reverseElementwise(copy, *learned)
                            : reverse(copy, *op, *options, *learned);
}

namespace {

struct Differentiate : impl::DifferentiatePassBase<Differentiate> {
  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    for (auto function : llvm::to_vector(getOperation().getOps<func::FuncOp>()))
      if (function->hasAttr(kDifferentiableAttr) &&
          failed(differentiate(function, symbols)))
        return signalPassFailure();
  }
};

} // namespace
} // namespace mlir::attn
