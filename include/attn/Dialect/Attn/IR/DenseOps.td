//===- DenseOps.td - Dense attention -----------------------*- tablegen -*-===//

#ifndef ATTN_DIALECT_ATTN_IR_DENSEOPS_TD
#define ATTN_DIALECT_ATTN_IR_DENSEOPS_TD

include "attn/Dialect/Attn/IR/AttnBase.td"

defvar Attn_DenseOptions = (ins
    UnitAttr:$causal,
    OptionalAttr<Attn_Alignment>:$align,
    Optional<Index>:$left,
    Optional<Index>:$right,
    Optional<F32>:$softcap,
    Optional<Attn_Array<[BF16, F16, F32], [4]>>:$bias,
    Optional<Attn_Array<[I1], [4]>>:$mask,
    Optional<Attn_Array<[F32], [1, 2]>>:$slopes,
    Optional<Attn_Array<[F32], [1, 2]>>:$sink,
    Optional<F32>:$dropout,
    Optional<Attn_Scalar<I64>>:$seed);
defvar Attn_DenseFormat = [{
    `scale` `(` $scale `)`
  | `causal` $causal
  | `align` `(` $align `)`
  | `left` `(` $left `)`
  | `right` `(` $right `)`
  | `softcap` `(` $softcap `)`
  | `bias` `(` $bias `:` type($bias) `)`
  | `mask` `(` $mask `:` type($mask) `)`
  | `slopes` `(` $slopes `:` type($slopes) `)`
  | `sink` `(` $sink `:` type($sink) `)`
  | `dropout` `(` $dropout `)`
  | `seed` `(` $seed `:` type($seed) `)`
}];

def Attn_DenseOp : Attn_ForwardOp<"dense"> {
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

    `dropout` is the probability, from 0 to 1, that a term of `out_i` is left out.
    The others are scaled by `1 / (1 - dropout)`, and lse does not change. It
    needs `seed`, and draws from the generator of `attn.gumbel_noise`.

    ```mlir
    %out = attn.dense ins(%q, %k, %v : !tokens, !tokens, !tokens)
        causal left(%c1024) sink(%sink : tensor<?xf32>)
        outs(%empty : !tokens) -> !tokens
    ```
  }];
  let arguments = !con(Attn_TokenArguments, Attn_DenseOptions, Attn_Outputs);
  let assemblyFormat = !strconcat(insFormat, "oilist(", Attn_DenseFormat, ")",
    outsFormat, resultsFormat);
}

def Attn_DenseBackwardOp : Attn_BackwardOp<"dense_backward"> {
  let summary = "The gradients of `attn.dense`";
  let description = [{
    `saved` is out and lse. `bias_grad`, `slopes_grad` and `sink_grad` each ask
    for one more output, in that order.

    ```mlir
    %dq, %dk, %dv = attn.dense_backward ins(%q, %k, %v : !tokens, !tokens, !tokens)
        saved(%out, %lse : !tokens, !rows) grads(%dout : !tokens) causal
        outs(%empty, %empty, %empty : !tokens, !tokens, !tokens)
        -> !tokens, !tokens, !tokens
    ```
  }];
  let arguments = !con(Attn_TokenArguments, gradsArguments, Attn_DenseOptions,
    (ins UnitAttr:$bias_grad, UnitAttr:$slopes_grad, UnitAttr:$sink_grad),
    Attn_Outputs);
  let assemblyFormat = !strconcat(insFormat, gradsFormat,
    "oilist(", Attn_DenseFormat, [{
    | `bias_grad` $bias_grad | `slopes_grad` $slopes_grad | `sink_grad` $sink_grad
    | `deterministic` $deterministic)
  }], outsFormat, resultsFormat);
}

#endif // ATTN_DIALECT_ATTN_IR_DENSEOPS_TD
