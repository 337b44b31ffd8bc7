//===- AttnOps.td - Ops of the attn dialect ----------------*- tablegen -*-===//

#ifndef ATTN_DIALECT_ATTN_IR_ATTNOPS_TD
#define ATTN_DIALECT_ATTN_IR_ATTNOPS_TD

include "attn/Dialect/Attn/IR/AttnBase.td"

def Attn_DenseOp : Attn_Op<"dense"> {
  let summary = "Softmax attention over all keys, or a window of them";
  let description = [{
    Query i stands at `p = i` (`top_left`) or at `p = i + Lk - Lq`
    (`bottom_right`). Libraries disagree on this, so `causal`, `left`, `right`
    and `slopes` need `align` unless `Lq = Lk`.

    ```
    s_ij  = scale * dot(q_i, k_j)
    s_ij  = softcap * tanh(s_ij / softcap)
    s_ij += bias_ij - slopes_h * |p - j|
    Z_i   = sum_j exp(s_ij) + exp(sink_h)
    out_i = sum_j exp(s_ij) * v_j / Z_i
    lse_i = ln Z_i
    ```

    The sums are over the visible keys: those with `j <= p` (`causal`),
    `p - left <= j <= p + right`, and `mask_ij` true.

    `bias` and `mask` are `[B,H,Lq,Lk]`, where any size may be 1. `bias` is f32
    or of q's type. `slopes` and `sink` are `[H]` or `[B,H]`. The outputs are out
    and, optionally, lse.

    ```mlir
    %out = attn.dense ins(%q, %k, %v : !tokens, !tokens, !tokens)
        causal left(%c1024) sink(%sink : tensor<?xf32>)
        outs(%empty : !tokens) -> !tokens
    ```
  }];
  let arguments = (ins
    Attn_Tokens:$query, Attn_Tokens:$key, Attn_Tokens:$value,
    Optional<F32>:$scale,
    UnitAttr:$causal,
    OptionalAttr<Attn_Alignment>:$align,
    Optional<Index>:$left,
    Optional<Index>:$right,
    Optional<F32>:$softcap,
    Optional<Attn_Array<[BF16, F16, F32], [4]>>:$bias,
    Optional<Attn_Array<[I1], [4]>>:$mask,
    Optional<Attn_Array<[F32], [1, 2]>>:$slopes,
    Optional<Attn_Array<[F32], [1, 2]>>:$sink,
    Variadic<Attn_AnyArray>:$outputs);
  let assemblyFormat = insFormat # [{
    oilist(`scale` `(` $scale `)`
         | `causal` $causal
         | `align` `(` $align `)`
         | `left` `(` $left `)`
         | `right` `(` $right `)`
         | `softcap` `(` $softcap `)`
         | `bias` `(` $bias `:` type($bias) `)`
         | `mask` `(` $mask `:` type($mask) `)`
         | `slopes` `(` $slopes `:` type($slopes) `)`
         | `sink` `(` $sink `:` type($sink) `)`)
  }] # outsFormat # resultsFormat;
}

def Attn_SkipListOp : Attn_Op<"skip_list"> {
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
  let arguments = (ins
    Attn_Tokens:$query, Attn_Tokens:$key, Attn_Tokens:$value,
    Optional<F32>:$scale,
    UnitAttr:$causal,
    OptionalAttr<I64ArrayAttr>:$tile,
    Optional<Attn_Array<[I16], [4]>>:$read_list,
    Optional<Attn_Scalar<F32>>:$threshold,
    Optional<Attn_Scalar<I1>>:$descending,
    Variadic<Index>:$must_keep,
    Variadic<Attn_AnyArray>:$outputs);
  let assemblyFormat = insFormat # [{
    oilist(`scale` `(` $scale `)`
         | `causal` $causal
         | `tile` `(` $tile `)`
         | `read` `(` $read_list `:` type($read_list) `)`
         | `threshold` `(` $threshold `:` type($threshold) `)`
         | `descending` `(` $descending `:` type($descending) `)`
         | `must_keep` `(` $must_keep `)`)
  }] # outsFormat # resultsFormat;
  let extraClassDeclaration = commonDeclarations # [{
    ::mlir::Value getWriteList() { return getOutputs()[1]; }
    TileShape getTileShape() { return TileShape::from(getTile()); }
  }];
}

def Attn_MergeOp : Attn_Op<"merge"> {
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

    ```mlir
    %out, %lse = attn.merge parts(%first, %second : !tokens, !tokens)
        lses(%firstLse, %secondLse : !rows, !rows)
        outs(%empty, %emptyLse : !tokens, !rows) -> !tokens, !rows
    ```
  }];
  let arguments = (ins
    Variadic<Attn_AnyArray>:$parts,
    Variadic<Attn_AnyArray>:$lses,
    Variadic<Attn_AnyArray>:$outputs);
  let assemblyFormat = [{
    `parts` `(` $parts `:` type($parts) `)`
    `lses` `(` $lses `:` type($lses) `)`
  }] # outsFormat # resultsFormat;
}

def Attn_OnlineOp : Attn_Op<"online", [RecursiveMemoryEffects]> {
  let summary = "A streaming softmax over keys, shaped by regions";
  let description = [{
    The form that every variant is rewritten to, and the way to write a new one.
    With no region it is plain attention. Each region holds scalar code:

    | Region | Arguments | Yields |
    |---|---|---|
    | `visit` | b, h, first, last | begin, end, clearBegin, clearEnd |
    | `score` | s, b, h, i, j | the score, from the scaled product s |
    | `mask` | b, h, i, j | whether query i sees key j |
    | `initial` | b, h, i | the maximum and the sum to start from |
    | `vote` | tile's maximum, maximum before it | whether the row wants the tile |

    Indices are i32, and scores f32. Regions may use values from outside and
    read tensors. Lanes past the end of a tile run them too, so the indices of a
    read are clamped to its tensor, and a region must not write. A sum with i or j
    must not wrap around where it is compared or converted to a float.

    `visit` is a promise about the mask, for the queries `first ... last`: it is
    false for every key outside `[begin, end)`, so those are not loaded, and true
    for every key in `[clearBegin, clearEnd)`, so it is not evaluated there.

    `table` restricts the keys to tiles of size `tile` (`[queries, keys]`, by
    default `[128, 128]`; each a multiple of 128, up to 4096). It is i32
    `[B,H,nq,width]`, and a row is a count, then that many key tiles, in the order
    they are walked. The count is clamped to the row, and a tile out of range
    names nothing.

    `vote` needs a table and a second output, the votes: i8 `[B,H,nq,nk]`. A walked
    tile's entry is set to 1 if any row of the query tile wants it. Every other
    entry keeps its value.

    `origin(b, h, i, group)` marks a tile of a larger op. It gives the place of
    q's first element in the whole, so that regions still see the whole's indices,
    and the whole's number of query heads for each key head.

    The outputs are out, the votes if there is a `vote` and, optionally, lse.

    ```mlir
    %out = attn.online ins(%q, %k, %v : !tokens, !tokens, !tokens)
        outs(%empty : !tokens)
      mask {
      ^bb0(%b: i32, %h: i32, %i: i32, %j: i32):
        %visible = arith.cmpi sle, %j, %i : i32
        attn.yield %visible : i1
      } -> !tokens
    ```
  }];
  let arguments = (ins
    Attn_Tokens:$query, Attn_Tokens:$key, Attn_Tokens:$value,
    Optional<F32>:$scale,
    Optional<Attn_Array<[I32], [4]>>:$table,
    OptionalAttr<I64ArrayAttr>:$tile,
    Variadic<Index>:$origin,
    Variadic<Attn_AnyArray>:$outputs);
  let regions = (region
    MaxSizedRegion<1>:$visit, MaxSizedRegion<1>:$score, MaxSizedRegion<1>:$mask,
    MaxSizedRegion<1>:$initial, MaxSizedRegion<1>:$vote);
  let assemblyFormat = insFormat # [{
    oilist(`scale` `(` $scale `)`
         | `table` `(` $table `:` type($table) `)`
         | `tile` `(` $tile `)`
         | `origin` `(` $origin `)`)
  }] # outsFormat # [{
    (`visit` $visit^)? (`score` $score^)? (`mask` $mask^)?
    (`initial` $initial^)? (`vote` $vote^)?
  }] # resultsFormat;
  let hasRegionVerifier = 1;
  let extraClassDeclaration = commonDeclarations # [{
    /// Null if the op has none.
    ::mlir::Value getVotes() {
      return getVote().empty() ? ::mlir::Value() : getOutputs()[1];
    }
    TileShape getTileShape() { return TileShape::from(getTile()); }
  }];
}

def Attn_YieldOp : Op<Attn_Dialect, "yield",
    [Pure, Terminator, HasParent<"OnlineOp">]> {
  let summary = "Ends a region of `attn.online`";
  let arguments = (ins Variadic<AnyType>:$values);
  let assemblyFormat = "attr-dict $values `:` type($values)";
}

#endif // ATTN_DIALECT_ATTN_IR_ATTNOPS_TD
