//===- AttnDialect.cpp - The attn dialect ---------------------------------===//

#include "attn/Dialect/Attn/IR/Attn.h"

#include "mlir/Bytecode/BytecodeImplementation.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Bufferization/IR/BufferizableOpInterface.h"
#include "mlir/Interfaces/TilingInterface.h"
#include "mlir/Transforms/InliningUtils.h"

namespace mlir::attn {
namespace {

struct Inliner : DialectInlinerInterface {
  using DialectInlinerInterface::DialectInlinerInterface;

  bool isLegalToInline(Operation *, Region *, bool, IRMapping &) const final {
    return true;
  }
  /// A region stays one block.
  bool isLegalToInline(Region *, Region *source, bool,
                       IRMapping &) const final {
    return source->hasOneBlock();
  }
};

/// Bytecode stores an op's operands by position. So this must rise with any
/// change to them, and a reader must then upgrade what is older.
constexpr uint64_t kBytecodeVersion = 1;

struct Bytecode : BytecodeDialectInterface {
  explicit Bytecode(Dialect *dialect) : BytecodeDialectInterface(dialect) {}

  void writeVersion(DialectBytecodeWriter &writer) const final {
    writer.writeVarInt(kBytecodeVersion);
  }

  std::unique_ptr<DialectVersion>
  readVersion(DialectBytecodeReader &reader) const final {
    uint64_t version = 0;
    if (failed(reader.readVarInt(version)))
      return nullptr;
    if (version <= kBytecodeVersion)
      return std::make_unique<DialectVersion>();
    reader.emitError("the bytecode is from a later release: its attn dialect "
                     "has version ")
        << version << ", and this one reads versions up to "
        << kBytecodeVersion;
    return nullptr;
  }
};

} // namespace

static void
getBufferEffects(DestinationStyleOpInterface op,
                 SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  for (OpOperand &operand : op->getOpOperands()) {
    if (!isa<MemRefType>(operand.get().getType()))
      continue;
    effects.emplace_back(MemoryEffects::Read::get(), &operand);
    if (op.isDpsInit(&operand))
      effects.emplace_back(MemoryEffects::Write::get(), &operand);
  }
}

/// `[1, 2]`. An optional attribute would otherwise need its type spelled out.
template <typename Array>
static ParseResult parsePerAxis(OpAsmParser &parser, Array &values) {
  return parser.parseCustomAttributeWithFallback(values);
}

template <typename Array>
static void printPerAxis(OpAsmPrinter &printer, Operation *, Array values) {
  printer.printStrippedAttrOrType(values);
}

void AttnDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "attn/Dialect/Attn/IR/AttnOps.cpp.inc"
      >();
  addInterfaces<Bytecode, Inliner>();
  declarePromisedInterface<TilingInterface, OnlineOp>();
  declarePromisedInterfaces<
      bufferization::BufferizableOpInterface, DecodeOp, DeformableOp,
      DeformableBackwardOp, DeformablePointsOp, DeformablePointsBackwardOp,
      DenseOp, DenseBackwardOp, GatherOp, GatherBackwardOp, GumbelOp,
      GumbelBackwardOp, GumbelNoiseOp, IndexedNeighborhoodOp,
      IndexedNeighborhoodBackwardOp, MergeOp, MergeBackwardOp, NeighborhoodOp,
      NeighborhoodBackwardOp, Nearest4Op, OnlineOp, OnlineBackwardOp,
      PlanMembersOp, PlanTilesOp, ReverseMembersOp, SkipListOp,
      SkipListBackwardOp, VarlenOp, VarlenBackwardOp>();
}

} // namespace mlir::attn

#include "attn/Dialect/Attn/IR/AttnDialect.cpp.inc"
#include "attn/Dialect/Attn/IR/AttnEnums.cpp.inc"
#include "attn/Dialect/Attn/IR/AttnInterfaces.cpp.inc"

#define GET_OP_CLASSES
#include "attn/Dialect/Attn/IR/AttnOps.cpp.inc"
