//===- SkipListOps.td - Skip-list attention ----------------*- tablegen -*-===//

#ifndef ATTN_DIALECT_ATTN_IR_SKIPLISTOPS_TD
#define ATTN_DIALECT_ATTN_IR_SKIPLISTOPS_TD

include "attn/Dialect/Attn/IR/AttnBase.td"

defvar Attn_SkipListOptions = (ins
    UnitAttr:$causal,
    OptionalAttr<I64ArrayAttr>:$tile,
    Optional<Attn_Array<[I16], [4]>>:$read_list);
defvar Attn_SkipListFormat = [{
    `scale` `(` $scale `)`
  | `causal` $causal
  | `tile` `(` $tile `)`
  | `read` `(` $read_list `:` type($read_list) `)`
}];

def Attn_SkipListOp : Attn_ForwardOp<"skip_list"> {
  let summary = "Attention over listed key tiles, which writes the next list";
  let description = [{
    For diffusion models, where a key tile that is negligible at one denoising
    step stays so at the next. `tile` is `[queries, keys]`, by default
    `[128, 128]`; each is a multiple of 128, up to 4096.

    With nq query tiles and nk key tiles (at most 32765), a list is i16
    `[B,H,nq,nk+2]`. A row is `[n, a0, b0, a1, b1, ...]`: n values follow, and
    the rest is ignored. A pair with `a < b` names the tiles `a ... b-1`, and one
    with `a > b` names `a` down to `b+1`. Only the set matters: `a = b`, an
    unpaired value and a tile outside `[0, nk)` name nothing, and n is clamped to
    the row. Without `read`, every tile is named.

    out is attention over the keys of the named tiles, which are walked upward,
    or downward if `descending`. With `t_r` a tile's largest scaled score in row
    r, and `m_r` the row's largest before it, the tile is left out of the written
    list when, for every row of the query tile,

    ```
    (t_r - m_r) * log2(e) <= threshold
    ```

    It still counts in this call. `threshold` defaults to -10. The first tile
    walked is kept, and so is any walked tile that overlaps a token range
    `[start, end)` of `must_keep`. `causal` needs `Lq = Lk`, and a tile that it
    hides entirely is neither walked nor written. The written list holds the
    longest possible runs, in the walk's order and direction, padded with -1.

    The outputs are out, the written list and, optionally, lse.

    ```mlir
    %out, %next = attn.skip_list ins(%q, %k, %v : !tokens, !tokens, !tokens)
        read(%list : !list) threshold(%threshold : f32)
        outs(%empty, %emptyList : !tokens, !list) -> !tokens, !list
    ```
  }];
  let arguments = !con(Attn_TokenArguments, Attn_SkipListOptions, (ins
    Optional<Attn_Scalar<F32>>:$threshold,
    Optional<Attn_Scalar<I1>>:$descending,
    Variadic<Index>:$must_keep), Attn_Outputs);
  let assemblyFormat = !strconcat(insFormat, "oilist(", Attn_SkipListFormat, [{
    | `threshold` `(` $threshold `:` type($threshold) `)`
    | `descending` `(` $descending `:` type($descending) `)`
    | `must_keep` `(` $must_keep `)`)
  }], outsFormat, resultsFormat);
  let extraClassDeclaration = commonDeclarations # [{
    ::mlir::Value getWriteList() { return getOutputs()[1]; }
    TileShape getTileShape() { return TileShape::from(getTile()); }
  }];
}

def Attn_SkipListBackwardOp : Attn_BackwardOp<"skip_list_backward"> {
  let summary = "The gradients of `attn.skip_list`";
  let description = [{
    `saved` is out and lse, and `read` the list that the forward op read. The set
    of tiles counts as a constant.

    ```mlir
    %dq, %dk, %dv = attn.skip_list_backward
        ins(%q, %k, %v : !tokens, !tokens, !tokens)
        saved(%out, %lse : !tokens, !rows) grads(%dout : !tokens) read(%list : !list)
        outs(%empty, %empty, %empty : !tokens, !tokens, !tokens)
        -> !tokens, !tokens, !tokens
    ```
  }];
  let arguments =
    !con(Attn_TokenArguments, gradsArguments, Attn_SkipListOptions, Attn_Outputs);
  let assemblyFormat = !strconcat(insFormat, gradsFormat,
    "oilist(", Attn_SkipListFormat,
    "| `deterministic` $deterministic)", outsFormat, resultsFormat);
  let extraClassDeclaration = commonDeclarations # [{
    TileShape getTileShape() { return TileShape::from(getTile()); }
  }];
}

#endif // ATTN_DIALECT_ATTN_IR_SKIPLISTOPS_TD
