//===- GatherOps.td - Weighted sums of rows ----------------*- tablegen -*-===//

#ifndef ATTN_DIALECT_ATTN_IR_GATHEROPS_TD
#define ATTN_DIALECT_ATTN_IR_GATHEROPS_TD

include "attn/Dialect/Attn/IR/AttnBase.td"

def Attn_GatherOp : Attn_Op<"gather", [RecursiveMemoryEffects]> {
  let summary = "A weighted sum of rows, which a region picks";
  let description = [{
    `values` is `[B,N,H,C]` and out `[B,Q,H,C]`, of one type, with C up to 256.
    Each query has S samples in each head. `samples` are one or more float arrays
    `[B,Q,H,S]` or `[B,Q,H,S,K]`, with a static K up to 8.

    The region takes b, q, h and s as i32, then each array's elements for that
    sample as f32. It yields 1 to 8 taps, each an i32 row and then an f32 weight.
    It holds scalar code, and its reads are clamped, as in `attn.online`.

    ```
    out[b,q,h] = sum over samples and their taps of weight * values[b,row,h]
    ```

    A tap whose row is outside `[0,N)` adds nothing, whatever its weight.

    ```mlir
    %out = attn.gather ins(%values : !tokens) samples(%weights : tensor<?x?x?x?xf32>)
        outs(%empty : !tokens) {
      ^bb0(%b: i32, %i: i32, %h: i32, %s: i32, %weight: f32):
        %row = arith.addi %i, %s : i32
        attn.yield %row, %weight : i32, f32
      } -> !tokens
    ```
  }];
  let arguments = !con((ins Attn_Tokens:$values, Variadic<Attn_AnyArray>:$samples),
                       Attn_Outputs);
  let regions = (region SizedRegion<1>:$taps);
  let assemblyFormat = [{
    `ins` `(` $values `:` type($values) `)` `samples` `(` $samples `:` type($samples) `)`
  }] # outsFormat # "$taps " # resultsFormat;
  let hasRegionVerifier = 1;
  let extraClassDeclaration = opDeclarations # [{
    ::mlir::Value getOut() { return getOutputs().front(); }
  }];
}

def Attn_GatherBackwardOp : Attn_Op<"gather_backward", [RecursiveMemoryEffects]> {
  let summary = "The gradients of `attn.gather`, derived from its region";
  let description = [{
    The outputs are the gradient of `values`, then that of each array of `samples`,
    which may be of any float type. What the region reads counts as a constant. From
    a sample's elements to a weight, there may be `arith` and `math` ops and
    `scf.if`, but no loop. A head has fewer than 2^31 taps.

    On a GPU, the gradient of `values` is added up atomically, in f32. With
    `deterministic`, it is added up in 64-bit fixed point instead, with a unit for
    each row.

    ```mlir
    %dvalues, %dweights = attn.gather_backward ins(%values : !tokens)
        samples(%weights : tensor<?x?x?x?xf32>) grads(%dout : !tokens)
        outs(%empty, %weights : !tokens, tensor<?x?x?x?xf32>) {
      ^bb0(%b: i32, %i: i32, %h: i32, %s: i32, %weight: f32):
        %row = arith.addi %i, %s : i32
        attn.yield %row, %weight : i32, f32
      } -> !tokens, tensor<?x?x?x?xf32>
    ```
  }];
  let arguments = !con((ins Attn_Tokens:$values, Variadic<Attn_AnyArray>:$samples,
                            Attn_Tokens:$out_grad, UnitAttr:$deterministic),
                       Attn_Outputs);
  let regions = (region SizedRegion<1>:$taps);
  let assemblyFormat = [{
    `ins` `(` $values `:` type($values) `)` `samples` `(` $samples `:` type($samples) `)`
    `grads` `(` $out_grad `:` type($out_grad) `)` (`deterministic` $deterministic^)?
  }] # outsFormat # "$taps " # resultsFormat;
  let hasRegionVerifier = 1;
  let extraClassDeclaration = opDeclarations # [{
    ::mlir::Value getValuesGrad() { return getOutputs().front(); }
    ::mlir::OperandRange getSampleGrads() { return getOutputs().drop_front(); }
  }];
}

#endif // ATTN_DIALECT_ATTN_IR_GATHEROPS_TD
