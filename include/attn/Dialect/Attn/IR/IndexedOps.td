//===- IndexedOps.td - Attention over listed keys ----------*- tablegen -*-===//

#ifndef ATTN_DIALECT_ATTN_IR_INDEXEDOPS_TD
#define ATTN_DIALECT_ATTN_IR_INDEXEDOPS_TD

include "attn/Dialect/Attn/IR/AttnBase.td"

def Attn_Members : Attn_Array<[I32, I64], [3]>;

defvar Attn_IndexedOptions = (ins
    Attn_Members:$members,
    Variadic<Attn_AnyArray>:$plan,
    Optional<Attn_Array<[BF16, F16, F32], [4]>>:$bias,
    Optional<Attn_Array<[I1], [4]>>:$mask,
    Optional<Attn_Array<[BF16, F16, F32], [2]>>:$blank_k,
    Optional<Attn_Array<[BF16, F16, F32], [2]>>:$blank_v);
defvar Attn_MembersFormat = "`members` `(` $members `:` type($members) `)`";
defvar Attn_IndexedFormat = [{
    `scale` `(` $scale `)`
  | `plan` `(` $plan `:` type($plan) `)`
  | `bias` `(` $bias `:` type($bias) `)`
  | `mask` `(` $mask `:` type($mask) `)`
  | `blank_k` `(` $blank_k `:` type($blank_k) `)`
  | `blank_v` `(` $blank_v `:` type($blank_v) `)`
}];

def Attn_IndexedNeighborhoodOp : Attn_ForwardOp<"indexed_neighborhood"> {
  let summary = "Softmax attention over a list of keys for each query";
  let description = [{
    `members` is `[B,Lq,M]`, with M from 1 to 1024, and is shared by the heads.
    `bias` is `[B,H,Lq,M]` and `mask` `[B,1 or H,Lq,M]`. `blank_k` `[H,D]` and
    `blank_v` `[H,Dv]` come together, and are one more key that every query sees.
    The bias and the blanks are f32 or of q's type.

    ```
    s_im    = scale * dot(q_i, k[members_im]) + bias_im
    s_blank = scale * dot(q_i, blank_k_h)
    out_i   = softmax(s_i, s_blank) applied to v[members_i] and blank_v_h
    ```

    A member is visible if it is in `[0,Lk)` and its mask is true. A repeated one
    counts each time. The outputs are out and, optionally, lse.

    `plan` is the counts and the runs that `attn.plan_members` makes of these
    members. Without it, a target that needs them makes them in each call.

    ```mlir
    %out = attn.indexed_neighborhood ins(%q, %k, %v : !tokens, !tokens, !tokens)
        members(%members : !members) plan(%counts, %runs : !counts, !runs)
        bias(%weights : !samples) outs(%empty : !tokens) -> !tokens
    ```
  }];
  let arguments = !con(Attn_TokenArguments, Attn_IndexedOptions, Attn_Outputs);
  let assemblyFormat = !strconcat(insFormat, Attn_MembersFormat,
    "oilist(", Attn_IndexedFormat, ")", outsFormat, resultsFormat);
}

def Attn_IndexedNeighborhoodBackwardOp :
    Attn_BackwardOp<"indexed_neighborhood_backward"> {
  let summary = "The gradients of `attn.indexed_neighborhood`";
  let description = [{
    `saved` is out and lse. `bias_grad`, `blank_k_grad` and `blank_v_grad` each
    ask for one more output, in that order. The op is always deterministic.

    `reverse` is the outputs of `attn.reverse_members` for these members. Without
    it, each call makes them. `Lq * M` is below 2^31.

    ```mlir
    %dq, %dk, %dv = attn.indexed_neighborhood_backward
        ins(%q, %k, %v : !tokens, !tokens, !tokens) members(%members : !members)
        saved(%out, %lse : !tokens, !rows) grads(%dout : !tokens)
        reverse(%bounds, %entries : !bounds, !entries)
        outs(%empty, %empty, %empty : !tokens, !tokens, !tokens)
        -> !tokens, !tokens, !tokens
    ```
  }];
  let arguments = !con(Attn_TokenArguments, gradsArguments, Attn_IndexedOptions,
    (ins Variadic<Attn_AnyArray>:$reverse, UnitAttr:$bias_grad,
         UnitAttr:$blank_k_grad, UnitAttr:$blank_v_grad),
    Attn_Outputs);
  let assemblyFormat = !strconcat(insFormat, Attn_MembersFormat, gradsFormat,
    "oilist(", Attn_IndexedFormat, [{
    | `reverse` `(` $reverse `:` type($reverse) `)`
    | `bias_grad` $bias_grad | `blank_k_grad` $blank_k_grad
    | `blank_v_grad` $blank_v_grad | `deterministic` $deterministic)
  }], outsFormat, resultsFormat);
}

class Attn_MembersOp<string mnemonic> : Attn_Op<mnemonic, segments = []> {
  let arguments = !con((ins Attn_Members:$members), Attn_Outputs);
  let assemblyFormat =
    "`ins` `(` $members `:` type($members) `)`" # outsFormat # resultsFormat;
}

def Attn_PlanMembersOp : Attn_MembersOp<"plan_members"> {
  let summary = "Finds the runs of members that neighbouring queries share";
  let description = [{
    The outputs are all i32. The first is a copy of `members`, with -1 for one that
    is negative or too large for any length. Then come the counts `[B,G]` and the
    runs `[B,G,ceil(M/2)+4,12]` of the `G = ceil(Lq/16)` groups of queries. What
    those two hold is internal, and may change in any release.

    ```mlir
    %plan:3 = attn.plan_members ins(%members : !members)
        outs(%members, %counts, %runs : !members, !counts, !runs)
        -> !members, !counts, !runs
    ```
  }];
}

def Attn_ReverseMembersOp : Attn_MembersOp<"reverse_members"> {
  let summary = "Lists the queries that name each key, in a fixed order";
  let description = [{
    The outputs are the bounds, i32 `[B,ceil(Lk/8),10]`, and the entries, i64
    `[B,Lq*M]`, where `Lq * M` is below 2^31. What they hold is internal, and may
    change in any release.

    ```mlir
    %reverse:2 = attn.reverse_members ins(%members : !members)
        outs(%bounds, %entries : !bounds, !entries) -> !bounds, !entries
    ```
  }];
}

#endif // ATTN_DIALECT_ATTN_IR_INDEXEDOPS_TD
