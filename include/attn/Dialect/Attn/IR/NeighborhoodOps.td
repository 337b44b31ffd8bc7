//===- NeighborhoodOps.td - Windows on a grid --------------*- tablegen -*-===//

#ifndef ATTN_DIALECT_ATTN_IR_NEIGHBORHOODOPS_TD
#define ATTN_DIALECT_ATTN_IR_NEIGHBORHOODOPS_TD

include "attn/Dialect/Attn/IR/AttnBase.td"

defvar Attn_NeighborhoodOptions = (ins
    Variadic<Index>:$grid,
    DenseI64ArrayAttr:$kernel,
    OptionalAttr<DenseI64ArrayAttr>:$stride,
    OptionalAttr<DenseI64ArrayAttr>:$dilation,
    OptionalAttr<DenseBoolArrayAttr>:$causal,
    Optional<Attn_Array<[BF16, F16, F32], [2, 3, 4]>>:$position_bias,
    Optional<Attn_Tokens>:$extra_key,
    Optional<Attn_Tokens>:$extra_value);
defvar Attn_NeighborhoodFormat = [{
  `grid` `(` $grid `)` `kernel` $kernel oilist(
    `stride` custom<PerAxis>($stride)
  | `dilation` custom<PerAxis>($dilation)
  | `causal` custom<PerAxis>($causal)
  | `scale` `(` $scale `)`
  | `position_bias` `(` $position_bias `:` type($position_bias) `)`
  | `extra_k` `(` $extra_key `:` type($extra_key) `)`
  | `extra_v` `(` $extra_value `:` type($extra_value) `)`
}];

def Attn_NeighborhoodOp : Attn_ForwardOp<"neighborhood"> {
  let summary = "Softmax attention over a window that slides on a grid";
  let description = [{
    The tokens of q, k and v lie on a `grid` of 1 to 3 axes, in row-major order.
    `kernel`, `stride`, `dilation` and `causal` have a value for each axis, and a key
    is visible if it is on every axis. On one of length L, with kernel k, stride
    `s <= k` and dilation d, where `k * d <= L`, query i sees the keys `g + d * j'`:

    ```
    g = i mod d,  i' = i div d,  L' = ceil((L - g) / d)

    lead  = min(s * (i' div s) + s div 2, L' - 1)
    start = clamp(lead - k div 2, 0, L' - k)
    start <= j' < start + k

    if causal:
    lead = min(s * (i' div s) + s - 1, L' - 1)
    max(0, lead - k + 1) <= j' <= i'
    ```

    `position_bias` is `[H, 2k-1, ...]`, f32 or of q's type. It is added to the
    scaled product, at `j' - i' + k - 1` on each axis, and needs stride 1. Every query
    also sees `extra_k` and `extra_v`, which are `[B,Hkv,n,D]` and `[B,Hkv,n,Dv]`.
    The outputs are out and, optionally, lse.

    ```mlir
    %out = attn.neighborhood ins(%q, %k, %v : !tokens, !tokens, !tokens)
        grid(%c1024, %c1024) kernel [7, 7] dilation [1, 2] causal [true, false]
        outs(%empty : !tokens) -> !tokens
    ```
  }];
  let arguments = !con(Attn_TokenArguments, Attn_NeighborhoodOptions, Attn_Outputs);
  let assemblyFormat = !strconcat(insFormat, Attn_NeighborhoodFormat, ")",
    outsFormat, resultsFormat);
}

def Attn_NeighborhoodBackwardOp : Attn_BackwardOp<"neighborhood_backward"> {
  let summary = "The gradients of `attn.neighborhood`";
  let description = [{
    `saved` is out and lse. The gradients of `extra_k` and `extra_v`, if there are
    such, follow that of v. `position_bias_grad` asks for one more output, the last.

    ```mlir
    %dq, %dk, %dv = attn.neighborhood_backward
        ins(%q, %k, %v : !tokens, !tokens, !tokens)
        saved(%out, %lse : !tokens, !rows) grads(%dout : !tokens)
        grid(%c1024) kernel [64] stride [16]
        outs(%empty, %empty, %empty : !tokens, !tokens, !tokens)
        -> !tokens, !tokens, !tokens
    ```
  }];
  let arguments = !con(Attn_TokenArguments, gradsArguments, Attn_NeighborhoodOptions,
    (ins UnitAttr:$position_bias_grad), Attn_Outputs);
  let assemblyFormat = !strconcat(insFormat, gradsFormat, Attn_NeighborhoodFormat, [{
    | `position_bias_grad` $position_bias_grad | `deterministic` $deterministic)
  }], outsFormat, resultsFormat);
}

#endif // ATTN_DIALECT_ATTN_IR_NEIGHBORHOODOPS_TD
