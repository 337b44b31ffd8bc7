//===- DenseOps.td - Dense attention -----------------------*- tablegen -*-===//

#ifndef ATTN_DIALECT_ATTN_IR_DENSEOPS_TD
#define ATTN_DIALECT_ATTN_IR_DENSEOPS_TD

include "attn/Dialect/Attn/IR/AttnBase.td"

defvar Attn_PositionOptions = (ins
    UnitAttr:$causal,
    OptionalAttr<Attn_Alignment>:$align,
    Optional<Index>:$left,
    Optional<Index>:$right,
    Optional<F32>:$softcap);
defvar Attn_HeadOptions = (ins
    Optional<Attn_Array<[F32], [1, 2]>>:$slopes,
    Optional<Attn_Array<[F32], [1, 2]>>:$sink,
    Optional<F32>:$dropout,
    Optional<Attn_Scalar<I64>>:$seed);
defvar Attn_PositionFormat = [{
    `scale` `(` $scale `)`
  | `causal` $causal
  | `align` `(` $align `)`
  | `left` `(` $left `)`
  | `right` `(` $right `)`
  | `softcap` `(` $softcap `)`
}];
defvar Attn_HeadFormat = [{
  | `slopes` `(` $slopes `:` type($slopes) `)`
  | `sink` `(` $sink `:` type($sink) `)`
  | `dropout` `(` $dropout `)`
  | `seed` `(` $seed `:` type($seed) `)`
}];

defvar Attn_DenseOptions = !con(Attn_PositionOptions, (ins
    Optional<Attn_Array<[BF16, F16, F32], [4]>>:$bias,
    Optional<Attn_Array<[I1], [4]>>:$mask), Attn_HeadOptions);
defvar Attn_DenseFormat = !strconcat(Attn_PositionFormat, [{
  | `bias` `(` $bias `:` type($bias) `)`
  | `mask` `(` $mask `:` type($mask) `)`
}], Attn_HeadFormat);

defvar Attn_VarlenOptions = !con(
    (ins Variadic<Attn_Array<[I32], [1]>>:$offsets), Attn_PositionOptions,
    Attn_HeadOptions);
defvar Attn_VarlenFormat = !strconcat(
    "`offsets` `(` $offsets `:` type($offsets) `)` oilist(", Attn_PositionFormat,
    Attn_HeadFormat);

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
    or of q's type. `slopes` and `sink` are `[H]` or `[B,H]`. `softcap` must be
    positive and finite. The outputs are out and, optionally, lse.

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

def Attn_VarlenOp : Attn_ForwardOp<"varlen"> {
  let summary = "`attn.dense` on each of several packed sequences";
  let description = [{
    q, k and v have a batch of 1. `offsets` are two arrays `[B+1]`, for the queries and
    for the keys: sequence b has the tokens from `offsets[b]` up to `offsets[b+1]`. They
    must not fall, and are clamped to the tokens that there are. A query before the
    first or after the last sequence sees no key.

    The options apply to each sequence, and `slopes` and `sink` are `[H]` or `[B,H]`.

    ```mlir
    %out = attn.varlen ins(%q, %k, %v : !tokens, !tokens, !tokens)
        offsets(%starts, %starts : tensor<?xi32>, tensor<?xi32>) causal
        outs(%empty : !tokens) -> !tokens
    ```
  }];
  let arguments = !con(Attn_TokenArguments, Attn_VarlenOptions, Attn_Outputs);
  let assemblyFormat = !strconcat(insFormat, Attn_VarlenFormat, ")", outsFormat,
    resultsFormat);
}

def Attn_VarlenBackwardOp : Attn_BackwardOp<"varlen_backward"> {
  let summary = "The gradients of `attn.varlen`";
  let description = [{
    As `attn.dense_backward`.

    ```mlir
    %dq, %dk, %dv = attn.varlen_backward ins(%q, %k, %v : !tokens, !tokens, !tokens)
        saved(%out, %lse : !tokens, !rows) grads(%dout : !tokens)
        offsets(%starts, %starts : tensor<?xi32>, tensor<?xi32>)
        outs(%empty, %empty, %empty : !tokens, !tokens, !tokens)
        -> !tokens, !tokens, !tokens
    ```
  }];
  let arguments = !con(Attn_TokenArguments, gradsArguments, Attn_VarlenOptions,
    (ins UnitAttr:$slopes_grad, UnitAttr:$sink_grad), Attn_Outputs);
  let assemblyFormat = !strconcat(insFormat, gradsFormat, Attn_VarlenFormat, [{
    | `slopes_grad` $slopes_grad | `sink_grad` $sink_grad
    | `deterministic` $deterministic)
  }], outsFormat, resultsFormat);
}

#endif // ATTN_DIALECT_ATTN_IR_DENSEOPS_TD
