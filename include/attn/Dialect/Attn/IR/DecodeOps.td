//===- DecodeOps.td - New tokens against a cache -----------*- tablegen -*-===//

#ifndef ATTN_DIALECT_ATTN_IR_DECODEOPS_TD
#define ATTN_DIALECT_ATTN_IR_DECODEOPS_TD

include "attn/Dialect/Attn/IR/AttnBase.td"

def Attn_DecodeOp : Attn_ForwardOp<"decode"> {
  let summary = "Softmax attention of a few new tokens to a cache";
  let description = [{
    q has 1 to 16 tokens. They are the last of the cache, and causal among
    themselves. `lengths` is i32 `[B]`, counts them, and is clamped to the capacity.
    What lies past it has no effect. Head sizes go up to 576. `sink` is as for
    `attn.dense`.

    With `pages`, i32 `[B,n]`, k and v are `[pages,Hkv,page,D]`, and key j is row
    `j % page` of page `pages[b, j / page]`. The page size is a positive multiple of
    16, and a page out of range is masked.

    `splits`, from 1 to 4096, fixes how many blocks share the keys of a head, which
    makes each row independent of the rest of the batch. `transposed_v` says that v's
    keys lie next to each other in memory, and changes no result. A v that is k, or a
    slice of its leading columns, is read once.

    The outputs are out and, optionally, lse. With `nvfp4(G)`, Dv is a static multiple
    of 16, and two i8 arrays take the place of out: the codes, `[B,H,Lq,Dv/2]`, and the
    scales, `[B,H,Lq,Dv/16]`. For every 16 channels,

    ```
    scale = e4m3(max |x| / (6 * G))      code = e2m1(x / (G * scale))
    ```

    Both round to nearest even and saturate, and a zero scale gives zero codes. An even
    channel is the low half of its byte.

    ```mlir
    %out = attn.decode ins(%q, %k, %v : !tokens, !tokens, !tokens)
        lengths(%lengths : tensor<?xi32>) splits(%c3)
        outs(%empty : !tokens) -> !tokens
    ```
  }];
  let arguments = !con(Attn_TokenArguments, (ins
    Optional<Attn_Array<[I32], [1]>>:$lengths,
    Optional<Attn_Array<[I32], [2]>>:$pages,
    Optional<Attn_Array<[F32], [1, 2]>>:$sink,
    Optional<Index>:$splits,
    UnitAttr:$transposed_v,
    Optional<Attn_Scalar<F32>>:$nvfp4), Attn_Outputs);
  let assemblyFormat = !strconcat(insFormat, [{
    oilist(`scale` `(` $scale `)`
    | `lengths` `(` $lengths `:` type($lengths) `)`
    | `pages` `(` $pages `:` type($pages) `)`
    | `sink` `(` $sink `:` type($sink) `)`
    | `splits` `(` $splits `)`
    | `transposed_v` $transposed_v
    | `nvfp4` `(` $nvfp4 `:` type($nvfp4) `)`)
  }], outsFormat, resultsFormat);
}

#endif // ATTN_DIALECT_ATTN_IR_DECODEOPS_TD
