//===- AttnBase.td - The attn dialect ----------------------*- tablegen -*-===//

#ifndef ATTN_DIALECT_ATTN_IR_ATTNBASE_TD
#define ATTN_DIALECT_ATTN_IR_ATTNBASE_TD

include "attn/Dialect/Attn/IR/AttnInterfaces.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/DestinationStyleOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Attn_Dialect : Dialect {
  let name = "attn";
  let cppNamespace = "::mlir::attn";
  let summary = "Attention, and the streaming reduction that its variants share";
  let description = [{
    Every op is in destination-passing style, and takes either tensors or
    buffers. Any size may be dynamic.

    Unless an op says otherwise, q is `[B,H,Lq,D]`, k is `[B,Hkv,Lk,D]`, v is
    `[B,Hkv,Lk,Dv]` and out is `[B,H,Lq,Dv]`, all of one type: bf16, f16 or f32.
    Head h reads key head `h / (H / Hkv)`. Head sizes go up to 256 and lengths up
    to 2^29. Scores are computed in f32, and `scale` defaults to `D^-0.5`.

    The optional last output, lse, is f32 `[B,H,Lq]`: the natural logarithm of
    the softmax's denominator. A query that sees no key gives zeros, and an lse
    of minus infinity.

    A `_backward` op takes its forward op's inputs and options, some of its
    results as `saved`, and their gradients as `grads`: that of out and,
    optionally, that of lse. Its outputs are the gradients of q, k and v, then
    any others that it is asked for. Each has the shape and type of what it
    belongs to. With `deterministic`, it gives the same bits on every run.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect"];
}

def Attn_Alignment : I32EnumAttr<"Alignment",
    "where the queries stand among the keys", [
      I32EnumAttrCase<"TopLeft", 0, "top_left">,
      I32EnumAttrCase<"BottomRight", 1, "bottom_right">]> {
  let cppNamespace = "::mlir::attn";
}

class Attn_Array<list<Type> elements, list<int> ranks> : Type<
    And<[Or<[RankedTensorOf<elements>.predicate, MemRefOf<elements>.predicate]>,
         HasAnyRankOfPred<ranks>]>,
    !interleave(!foreach(rank, ranks, rank # "-D"), " or ") #
      " tensor or memref of " #
      !interleave(!foreach(element, elements, element.summary), " or "),
    "::mlir::ShapedType">;

def Attn_Tokens : Attn_Array<[BF16, F16, F32], [4]>;
def Attn_AnyArray : AnyTypeOf<[AnyRankedTensor, AnyMemRef], "tensor or memref",
                              "::mlir::ShapedType">;

/// A scalar that may live on the device.
class Attn_Scalar<Type element> :
    AnyTypeOf<[element, Attn_Array<[element], [0]>]>;

/// An op that reads its inputs and fills its `outputs`.
class Attn_Op<string mnemonic, list<Trait> traits = [],
              list<Trait> segments = [AttrSizedOperandSegments]> :
    Op<Attn_Dialect, mnemonic, traits # segments # [
      DestinationStyleOpInterface,
      DeclareOpInterfaceMethods<MemoryEffectsOpInterface>,
      DeclareOpInterfaceMethods<Attn_ShapeRulesOpInterface>]> {
  let results = (outs Variadic<AnyRankedTensor>:$results);
  let hasVerifier = 1;

  code opDeclarations = [{
    ::mlir::MutableOperandRange getDpsInitsMutable() {
      return getOutputsMutable();
    }
  }];
  let extraClassDeclaration = opDeclarations;
  let extraClassDefinition = [{
    void $cppClass::getEffects(
        ::llvm::SmallVectorImpl<::mlir::MemoryEffects::EffectInstance> &to) {
      getBufferEffects(*this, to);
    }
  }];

  string insFormat = [{
    `ins` `(` $query `,` $key `,` $value `:`
      type($query) `,` type($key) `,` type($value) `)`
  }];
  string outsFormat = "`outs` `(` $outputs `:` type($outputs) `)`";
  string resultsFormat = "attr-dict (`->` type($results)^)?";
}

class Attn_ForwardOp<string mnemonic, list<Trait> traits = []> :
    Attn_Op<mnemonic, traits> {
  code commonDeclarations = opDeclarations # [{
    ::mlir::Value getOut() { return getOutputs().front(); }
    /// Null if the op has none.
    ::mlir::Value getLse();
  }];
  let extraClassDeclaration = commonDeclarations;
}

class Attn_BackwardOp<string mnemonic, list<Trait> traits = []> :
    Attn_Op<mnemonic, traits> {
  code commonDeclarations = opDeclarations # [{
    ::mlir::Value getOutGrad() { return getGrads().front(); }
    /// Null if the op has none.
    ::mlir::Value getLseGrad() {
      return getGrads().size() > 1 ? getGrads()[1] : ::mlir::Value();
    }
  }];
  let extraClassDeclaration = commonDeclarations;

  dag gradsArguments = (ins Variadic<Attn_AnyArray>:$saved,
                            Variadic<Attn_AnyArray>:$grads,
                            UnitAttr:$deterministic);
  string gradsFormat = [{
    `saved` `(` $saved `:` type($saved) `)` `grads` `(` $grads `:` type($grads) `)`
  }];
}

defvar Attn_TokenArguments = (ins
    Attn_Tokens:$query, Attn_Tokens:$key, Attn_Tokens:$value, Optional<F32>:$scale);
defvar Attn_Outputs = (ins Variadic<Attn_AnyArray>:$outputs);

#endif // ATTN_DIALECT_ATTN_IR_ATTNBASE_TD
