//===- GumbelOps.td - Hard attention -----------------------*- tablegen -*-===//

#ifndef ATTN_DIALECT_ATTN_IR_GUMBELOPS_TD
#define ATTN_DIALECT_ATTN_IR_GUMBELOPS_TD

include "attn/Dialect/Attn/IR/AttnBase.td"

defvar Attn_GumbelOptions = (ins
    UnitAttr:$causal,
    OptionalAttr<Attn_Alignment>:$align,
    Optional<Attn_Array<[F32], [1, 2]>>:$slopes,
    Optional<F32>:$noise,
    Optional<Attn_Scalar<I64>>:$seed);
defvar Attn_GumbelFormat = [{
    `scale` `(` $scale `)`
  | `causal` $causal
  | `align` `(` $align `)`
  | `slopes` `(` $slopes `:` type($slopes) `)`
  | `noise` `(` $noise `)`
  | `seed` `(` $seed `:` type($seed) `)`
}];

def Attn_GumbelOp : Attn_Op<"gumbel"> {
  let summary = "Hard attention: each query draws one key";
  let description = [{
    With p, `causal`, `align` and `slopes` as for `attn.dense`, and g from
    `attn.gumbel_noise`:

    ```
    z_ij  = scale * dot(q_i, k_j) - slopes_h * |p - j| + noise * g_ij
    a_i   = the visible j with the largest z_ij; on a tie, the lowest
    out_i = v[a_i], bit for bit
    ```

    `noise` defaults to 1, and needs `seed`. Without a seed there is no noise. A z
    that is NaN or minus infinity never wins.

    The outputs are out and, optionally, the index a: i32 `[B,H,Lq]`, which is -1
    where no key wins.

    ```mlir
    %out = attn.gumbel ins(%q, %k, %v : !tokens, !tokens, !tokens)
        causal seed(%seed : i64) outs(%empty : !tokens) -> !tokens
    ```
  }];
  let arguments = !con(Attn_TokenArguments, Attn_GumbelOptions, Attn_Outputs);
  let assemblyFormat = !strconcat(insFormat, "oilist(", Attn_GumbelFormat, ")",
    outsFormat, resultsFormat);
}

def Attn_GumbelBackwardOp : Attn_BackwardOp<"gumbel_backward"> {
  let summary = "The straight-through gradients of `attn.gumbel`";
  let description = [{
    With `P = softmax(z / tau)`:

    ```
    dz_ij = P_ij * (dot(dout_i, v_j) - sum_n P_in * dot(dout_i, v_n)) / tau
    dv_j  = the sum of dout_i over the i with a_i = j
    ```

    A key that scores more than `40 * tau` below the best may count as `P = 0`.
    `tau` is positive, and defaults to 1. `saved` is the index a, and `grads` is
    dout. `slopes_grad` asks for one more output.

    ```mlir
    %dq, %dk, %dv = attn.gumbel_backward ins(%q, %k, %v : !tokens, !tokens, !tokens)
        saved(%index : tensor<?x?x?xi32>) grads(%dout : !tokens) seed(%seed : i64)
        outs(%empty, %empty, %empty : !tokens, !tokens, !tokens)
        -> !tokens, !tokens, !tokens
    ```
  }];
  let arguments = !con(Attn_TokenArguments, gradsArguments, Attn_GumbelOptions,
    (ins Optional<F32>:$tau, UnitAttr:$slopes_grad), Attn_Outputs);
  let assemblyFormat = !strconcat(insFormat, gradsFormat,
    "oilist(", Attn_GumbelFormat, [{
    | `tau` `(` $tau `)` | `slopes_grad` $slopes_grad | `deterministic` $deterministic)
  }], outsFormat, resultsFormat);
}

def Attn_GumbelNoiseOp : Attn_Op<"gumbel_noise", segments = []> {
  let summary = "The noise of `attn.gumbel`";
  let description = [{
    Fills an f32 `[B,H,Lq,Lk]` with standard Gumbel noise. Each element is a
    function of the seed and its four indices alone, which docs/noise.md defines.

    ```mlir
    %g = attn.gumbel_noise seed(%seed : i64)
        outs(%emptyPairs : tensor<?x?x?x?xf32>) -> tensor<?x?x?x?xf32>
    ```
  }];
  let arguments = !con((ins Attn_Scalar<I64>:$seed), Attn_Outputs);
  let assemblyFormat =
    "`seed` `(` $seed `:` type($seed) `)`" # outsFormat # resultsFormat;
}

#endif // ATTN_DIALECT_ATTN_IR_GUMBELOPS_TD
