//===- MergeOps.td - Joining results -----------------------*- tablegen -*-===//

#ifndef ATTN_DIALECT_ATTN_IR_MERGEOPS_TD
#define ATTN_DIALECT_ATTN_IR_MERGEOPS_TD

include "attn/Dialect/Attn/IR/AttnBase.td"

def Attn_MergeOp : Attn_ForwardOp<"merge", [RecursiveMemoryEffects]> {
  let summary = "Joins attention results over disjoint sets of keys";
  let description = [{
    ```
    lse = ln sum_n exp(lses_n)
    out = sum_n exp(lses_n - lse) * parts_n
    ```

    The parts and out share a shape of any rank, and the lses have that shape
    without its last axis. A part whose lse is minus infinity adds nothing,
    whatever it holds. A sink belongs in one of the parts, not in each. The
    outputs are out and, optionally, lse.

    With `stacked`, there is one f32 part `[S,B,H,Lq,Dv]` and one lse, whose first axis
    counts the parts. That form may have `stores` and an `output` region, as
    `attn.online` has, and has no backward.

    ```mlir
    %out, %lse = attn.merge parts(%first, %second : !tokens, !tokens)
        lses(%firstLse, %secondLse : !rows, !rows)
        outs(%empty, %emptyLse : !tokens, !rows) -> !tokens, !rows
    ```
  }];
  let arguments = (ins
    Variadic<Attn_AnyArray>:$parts,
    Variadic<Attn_AnyArray>:$lses,
    Variadic<Attn_AnyArray>:$outputs,
    UnitAttr:$stacked,
    OptionalAttr<DenseI64ArrayAttr>:$stores);
  let regions = (region MaxSizedRegion<1>:$output);
  let assemblyFormat = [{
    `parts` `(` $parts `:` type($parts) `)`
    `lses` `(` $lses `:` type($lses) `)`
    oilist(`stacked` $stacked | `stores` custom<PerAxis>($stores))
  }] # outsFormat # "(`output` $output^)?" # resultsFormat;
}

def Attn_MergeBackwardOp : Attn_BackwardOp<"merge_backward"> {
  let summary = "The gradients of `attn.merge`";
  let description = [{
    The outputs are the gradient of each part, then that of each lse. Those of a
    part whose lse is minus infinity are zero. It is always deterministic.

    ```mlir
    %d:4 = attn.merge_backward parts(%first, %second : !tokens, !tokens)
        lses(%firstLse, %secondLse : !rows, !rows) grads(%dout : !tokens)
        outs(%empty, %empty, %emptyLse, %emptyLse : !tokens, !tokens, !rows, !rows)
        -> !tokens, !tokens, !rows, !rows
    ```
  }];
  let arguments = (ins
    Variadic<Attn_AnyArray>:$parts,
    Variadic<Attn_AnyArray>:$lses,
    Variadic<Attn_AnyArray>:$grads,
    Variadic<Attn_AnyArray>:$outputs);
  let assemblyFormat = [{
    `parts` `(` $parts `:` type($parts) `)`
    `lses` `(` $lses `:` type($lses) `)`
    `grads` `(` $grads `:` type($grads) `)`
  }] # outsFormat # resultsFormat;
}

#endif // ATTN_DIALECT_ATTN_IR_MERGEOPS_TD
