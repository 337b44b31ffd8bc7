//===- BufferizableOpInterfaceImpl.cpp - Bufferization --------------------===//

#include "attn/Dialect/Attn/IR/Attn.h"
#include "attn/Dialect/Attn/Transforms/Passes.h"

#include "mlir/Dialect/Bufferization/IR/DstBufferizableOpInterfaceImpl.h"

namespace mlir::attn {
namespace {

using namespace bufferization;

template <typename Op>
struct Bufferizable
    : DstBufferizableOpInterfaceExternalModel<Bufferizable<Op>, Op> {
  /// Outputs are overwritten, but votes are only ever set.
  bool bufferizesToMemoryRead(Operation *op, OpOperand &operand,
                              const AnalysisState &) const {
    if (auto online = dyn_cast<OnlineOp>(op);
        online && &operand == online.getVotesOperand())
      return true;
    return !cast<DestinationStyleOpInterface>(op).isDpsInit(&operand);
  }

  LogicalResult bufferize(Operation *op, RewriterBase &rewriter,
                          const BufferizationOptions &options,
                          BufferizationState &state) const {
    SmallVector<Value> operands = op->getOperands();
    for (Value &operand : operands) {
      if (!isa<TensorType>(operand.getType()))
        continue;
      FailureOr<Value> buffer = getBuffer(rewriter, operand, options, state);
      if (failed(buffer))
        return failure();
      operand = *buffer;
    }
    Op onBuffers = Op::create(rewriter, op->getLoc(), TypeRange(), operands,
                              cast<Op>(op).getProperties(),
                              op->getDiscardableAttrDictionary().getValue());
    for (auto [from, to] : llvm::zip(op->getRegions(), onBuffers->getRegions()))
      rewriter.inlineRegionBefore(from, to, to.end());
    replaceOpWithBufferizedValues(rewriter, op, onBuffers.getOutputs());
    return success();
  }
};

template <typename Op>
void attachTo(MLIRContext &context) {
  if constexpr (!std::is_same_v<Op, YieldOp>)
    Op::template attachInterface<Bufferizable<Op>>(context);
}

template <typename... Ops>
void attachToAll(MLIRContext &context) {
  (attachTo<Ops>(context), ...);
}

} // namespace

void registerBufferizableOpInterfaceExternalModels(DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *context, AttnDialect *) {
    attachToAll<
#define GET_OP_LIST
#include "attn/Dialect/Attn/IR/AttnOps.cpp.inc"
        >(*context);
  });
}

} // namespace mlir::attn
