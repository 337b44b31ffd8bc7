//===- OnlineOps.td - The generic form ---------------------*- tablegen -*-===//

#ifndef ATTN_DIALECT_ATTN_IR_ONLINEOPS_TD
#define ATTN_DIALECT_ATTN_IR_ONLINEOPS_TD

include "attn/Dialect/Attn/IR/AttnBase.td"

defvar Attn_OnlineOptions = (ins
    UnitAttr:$argmax,
    Optional<Attn_Array<[I32], [4]>>:$table,
    OptionalAttr<I64ArrayAttr>:$tile,
    Variadic<Index>:$grid,
    OptionalAttr<DenseI64ArrayAttr>:$dilation,
    Variadic<Attn_Array<[I32], [1]>>:$offsets);
defvar Attn_OnlineFormat = [{
    `argmax` $argmax
  | `scale` `(` $scale `)`
  | `table` `(` $table `:` type($table) `)`
  | `tile` `(` $tile `)`
  | `offsets` `(` $offsets `:` type($offsets) `)`
  | `grid` `(` $grid `)`
  | `dilation` custom<PerAxis>($dilation)
}];

def Attn_OnlineOp : Attn_ForwardOp<"online",
    [Attn_OnlineOpInterface, RecursiveMemoryEffects]> {
  let summary = "A streaming reduction over keys, shaped by regions";
  let description = [{
    The form that every variant is rewritten to, and the way to write a new one.
    With no region it is plain attention. Each region holds scalar code:

    | Region | Arguments | Yields |
    |---|---|---|
    | `visit` | b, h, first, last | begin, end, clearBegin, clearEnd |
    | `score` | s, b, h, i, j | the score, from the scaled product s |
    | `bound` | s, b, h, i, j | a cheaper value, never below the score |
    | `ceiling` | s, b, h, i, first, last | a value never below the score of a key in `first ... last` whose product is at most s |
    | `mask` | b, h, i, j | whether query i sees key j |
    | `weight` | b, h, i, j | a factor on the pair's weight, which the denominator ignores |
    | `initial` | b, h, i | the maximum and the sum to start from |
    | `vote` | tile's maximum, maximum before it | whether the row wants the tile |
    | `address` | b, j | the batch and row of k and v that hold key j, and how many from there on are real |
    | `output` | b, h, i, d, then the finished elements from channel d on | what to store |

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
    names nothing. A row must not name a tile twice. If there is a `mask` and no
    `visit`, the entry `t + 2^30` names tile t, and promises that the mask is true
    throughout. `attn.plan_tiles` makes such a table.

    `vote` needs a table and one more output, the votes: i8 `[B,H,nq,nk]`. A walked
    tile's entry is set to 1 if any row of the query tile wants it. Every other
    entry keeps its value.

    With `grid`, the tokens of q, k and v lie on 1 to 3 axes of those lengths, in
    row-major order, and tiles are boxes. `dilation` divides the grid into interleaved
    ones that do not see each other: token x of an axis stands at `x / d` in grid
    `x % d`. Regions see those places, and the length n of the token's own grid.
    `visit` and `mask` then speak of one axis at a time, and a key is visible if it
    is on every axis:

    | Region | Arguments on a grid |
    |---|---|
    | `visit` | axis, n, first, last. It reads no tensor |
    | `mask` | axis, n, the query's place, the key's place |
    | `score`, `weight` | as above, then the query's place on each axis, then the key's |

    A grid is tiled by batch and head only, and so are packed sequences.

    With `offsets`, the tokens are packed sequences, as for `attn.varlen`. Regions see
    the sequence as b, and i and j count within it.

    `address` needs `keys`, the most keys that there are, and frees the batch and length
    of k and v from q's. It is asked once, with j = 0, or with `paged` for every 16 keys.
    Keys that are not real, or not in k, are hidden, and their values read as zeros.
    `transposed_v` says that v's keys lie next to each other in memory; rows from
    `address` are then rounded down to a multiple of 8.

    `splits` has that many blocks share the keys of a head, and 0 leaves the number to
    `--attn-split-keys`. That pass leaves an op with an `address` and an f32 out, whose
    batch may be a multiple of q's: batch b then takes `q[b % B]`. In both forms head
    sizes go up to 576, and up to 256 the weights are not rounded to bf16.

    `output` runs on normalised elements, after any splits are merged. In every form, its
    indices are an element's place in out. It takes n elements, and for each array that takes
    the place of out it yields as many values as `stores` says, which divides n. Such an
    array is `[B,H,Lq,Dv/n*stores]`. Without `splits`, n is 1, the arrays are bf16, f16 or
    f32, and there is no `address`. A larger n must divide the static Dv.

    Of `table`, `argmax`, `grid`, `offsets`, and `address` or `splits`, only the first two
    go together. Those last two have no backward.

    `origin(b, h, i, group)` marks a tile of a larger op. It gives the place of
    q's first element in the whole, so that regions still see the whole's indices,
    and the whole's number of query heads for each key head.

    The outputs are out, the votes if there is a `vote` and, optionally, lse.

    With `argmax`, the reducer is not softmax: out is the row of v with the largest
    score, and on a tie the lowest. A score that is NaN or minus infinity never
    wins. The outputs are then out and, optionally, that row's index: i32
    `[B,H,Lq]`, and -1 if there is none. Only `argmax` takes `bound` and `ceiling`. They
    are promises that let it skip `score` for keys that cannot win, one at a time or a
    range at once. It takes no `weight`, `initial`, `vote` or `output`.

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
  let arguments = !con(Attn_TokenArguments, Attn_OnlineOptions,
    (ins Optional<Index>:$keys, UnitAttr:$paged, UnitAttr:$transposed_v,
         Optional<Index>:$splits, OptionalAttr<DenseI64ArrayAttr>:$stores,
         Variadic<Index>:$origin), Attn_Outputs);
  let regions = (region
    MaxSizedRegion<1>:$visit, MaxSizedRegion<1>:$score, MaxSizedRegion<1>:$bound,
    MaxSizedRegion<1>:$ceiling, MaxSizedRegion<1>:$mask, MaxSizedRegion<1>:$weight,
    MaxSizedRegion<1>:$initial, MaxSizedRegion<1>:$vote, MaxSizedRegion<1>:$address,
    MaxSizedRegion<1>:$output);
  let assemblyFormat = !strconcat(insFormat, "oilist(", Attn_OnlineFormat, [{
    | `keys` `(` $keys `)` | `paged` $paged | `transposed_v` $transposed_v
    | `splits` `(` $splits `)` | `stores` custom<PerAxis>($stores)
    | `origin` `(` $origin `)`)
  }], outsFormat, [{
    (`visit` $visit^)? (`score` $score^)? (`bound` $bound^)? (`ceiling` $ceiling^)?
    (`mask` $mask^)? (`weight` $weight^)? (`initial` $initial^)? (`vote` $vote^)?
    (`address` $address^)? (`output` $output^)?
  }], resultsFormat);
  let builders = [
    // Plain attention, with no option.
    OpBuilder<(ins "::mlir::TypeRange":$results, "::mlir::Value":$q, "::mlir::Value":$k,
                   "::mlir::Value":$v, "::mlir::Value":$scale, "::mlir::ValueRange":$outputs), [{
      build($_builder, $_state, results, q, k, v, scale, /*argmax=*/false, /*table=*/{},
            /*tile=*/{}, /*grid=*/{}, /*dilation=*/{}, /*offsets=*/{}, /*keys=*/{},
            /*paged=*/false, /*transposed_v=*/false, /*splits=*/{}, /*stores=*/{},
            /*origin=*/{}, outputs);
    }]>];
  let hasRegionVerifier = 1;
  let extraClassDeclaration = commonDeclarations # [{
    /// Out, or the arrays that take its place.
    ::mlir::OperandRange getStoredArrays() {
      return getOutputs().take_front(getStores() ? getStores()->size() : 1);
    }
    /// These are null if the op has none.
    ::mlir::OpOperand *getVotesOperand() {
      return getVote().empty() ? nullptr
                               : &getOutputsMutable()[getStoredArrays().size()];
    }
    ::mlir::Value getVotes() {
      return getVote().empty() ? ::mlir::Value() : getVotesOperand()->get();
    }
    ::mlir::Value getIndex();
    TileShape getTileShape() { return TileShape::from(getTile()); }
  }];
}

def Attn_OnlineBackwardOp : Attn_BackwardOp<"online_backward",
    [Attn_OnlineOpInterface, RecursiveMemoryEffects]> {
  let summary = "The gradients of `attn.online`, derived from its regions";
  let description = [{
    It holds the forward op's regions unchanged; `--attn-differentiate` writes it
    for you. `saved` is out and lse. With `argmax`, `saved` is the index, and the
    gradients are straight-through at temperature `tau`, as for
    `attn.gumbel_backward`.

    `output` takes one element, and yields one of q's type. The first of `grads` is then the
    gradient of what it yielded, and the saved out is what it was given.

    `wrt` lists float tensors that `score`, `weight`, `initial` or `output` read. Each gets
    one more output, its gradient. On the way from such a read, or from the
    product, to what a region yields, there may be `arith` and `math` ops and
    `scf.if`, but no loop. The read itself must be outside any branch.

    ```mlir
    %dq, %dk, %dv, %dgain = attn.online_backward
        ins(%q, %k, %v : !tokens, !tokens, !tokens)
        saved(%out, %lse : !tokens, !rows) grads(%dout : !tokens)
        wrt(%gain : tensor<f32>)
        outs(%empty, %empty, %empty, %gain : !tokens, !tokens, !tokens, tensor<f32>)
      score {
      ^bb0(%s: f32, %b: i32, %h: i32, %i: i32, %j: i32):
        %factor = tensor.extract %gain[] : tensor<f32>
        %score = arith.mulf %s, %factor : f32
        attn.yield %score : f32
      } -> !tokens, !tokens, !tokens, tensor<f32>
    ```
  }];
  let arguments = !con(Attn_TokenArguments, gradsArguments, Attn_OnlineOptions,
    (ins Optional<F32>:$tau, Variadic<Attn_AnyArray>:$wrt), Attn_Outputs);
  let regions = (region
    MaxSizedRegion<1>:$visit, MaxSizedRegion<1>:$score, MaxSizedRegion<1>:$mask,
    MaxSizedRegion<1>:$weight, MaxSizedRegion<1>:$initial, MaxSizedRegion<1>:$output);
  let assemblyFormat = !strconcat(insFormat, gradsFormat,
    "oilist(", Attn_OnlineFormat, [{
    | `tau` `(` $tau `)` | `wrt` `(` $wrt `:` type($wrt) `)`
    | `deterministic` $deterministic)
  }], outsFormat, [{
    (`visit` $visit^)? (`score` $score^)? (`mask` $mask^)? (`weight` $weight^)?
    (`initial` $initial^)? (`output` $output^)?
  }], resultsFormat);
  let hasRegionVerifier = 1;
  let extraClassDeclaration = commonDeclarations # [{
    ::mlir::Value getQueryGrad() { return getOutputs()[0]; }
    ::mlir::Value getKeyGrad() { return getOutputs()[1]; }
    ::mlir::Value getValueGrad() { return getOutputs()[2]; }
    ::mlir::OperandRange getWrtGrads() { return getOutputs().drop_front(3); }
    TileShape getTileShape() { return TileShape::from(getTile()); }
  }];
}

def Attn_PlanTilesOp : Attn_Op<"plan_tiles", [RecursiveMemoryEffects], segments = []> {
  let summary = "The table of the tiles that a mask leaves";
  let description = [{
    Evaluates `mask`, a region as for `attn.online`, on every pair, and fills a table for
    that op. A row names each 128x128 tile that has a visible pair, in rising order, and marks
    those in which all are. The rest of the row is -1. Of q and k, only the sizes matter.

    The table is i32 `[B,H,nq,nk+1]`. Its B or H may be 1, which serves a mask that does
    not depend on it.

    ```mlir
    %table = attn.plan_tiles ins(%q, %k : !tokens, !tokens)
        outs(%emptyTiles : tensor<?x?x?x?xi32>)
      mask {
      ^bb0(%b: i32, %h: i32, %i: i32, %j: i32):
        %visible = arith.cmpi sle, %j, %i : i32
        attn.yield %visible : i1
      } -> tensor<?x?x?x?xi32>
    ```
  }];
  let arguments = !con((ins Attn_Tokens:$query, Attn_Tokens:$key), Attn_Outputs);
  let regions = (region SizedRegion<1>:$mask);
  let assemblyFormat = !strconcat(
    "`ins` `(` $query `,` $key `:` type($query) `,` type($key) `)`", outsFormat,
    "`mask` $mask ", resultsFormat);
  let hasRegionVerifier = 1;
}

def Attn_YieldOp : Op<Attn_Dialect, "yield",
    [Pure, Terminator,
     ParentOneOf<["OnlineOp", "OnlineBackwardOp", "GatherOp", "GatherBackwardOp",
                  "MergeOp", "PlanTilesOp"]>]> {
  let summary = "Ends a region of an op of this dialect";
  let arguments = (ins Variadic<AnyType>:$values);
  let assemblyFormat = "attr-dict $values `:` type($values)";
}

#endif // ATTN_DIALECT_ATTN_IR_ONLINEOPS_TD
