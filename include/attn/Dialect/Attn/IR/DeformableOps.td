//===- DeformableOps.td - Deformable attention -------------*- tablegen -*-===//

#ifndef ATTN_DIALECT_ATTN_IR_DEFORMABLEOPS_TD
#define ATTN_DIALECT_ATTN_IR_DEFORMABLEOPS_TD

include "attn/Dialect/Attn/IR/AttnBase.td"

class Attn_Floats<int rank> : Attn_Array<[BF16, F16, F32], [rank]>;

defvar Attn_DeformableArguments = (ins
    Attn_Tokens:$values,
    Attn_Array<[I32, I64], [2]>:$shapes,
    Attn_Floats<5>:$locations,
    Attn_Floats<4>:$weights,
    Optional<Attn_Array<[I32, I64], [1]>>:$level_start,
    Variadic<Index>:$points,
    UnitAttr:$discrete);
defvar Attn_DeformableIns = [{
  `ins` `(` $values `,` $shapes `,` $locations `,` $weights `:` type($values) `,`
  type($shapes) `,` type($locations) `,` type($weights) `)`
}];
defvar Attn_DeformableFormat = [{
    `level_start` `(` $level_start `:` type($level_start) `)`
  | `points` `(` $points `)`
  | `discrete` $discrete
}];

def Attn_DeformableOp : Attn_Op<"deformable"> {
  let summary = "Multi-scale deformable attention";
  let description = [{
    `values` is `[B,N,H,C]`: L maps, one after another and each row by row. `shapes`
    is `[L,2]`, as (height, width), and `level_start` `[L]` gives each map's first
    row, if not the sum of the sizes before it. `locations` is `[B,Q,H,S,2]`, as
    (x, y) from 0 to 1, and `weights` `[B,Q,H,S]`; each is f32 or of the values' type.
    The S samples go level by level: `points` of them for each, or else `S / L`.

    ```
    out = sum over samples of weight * bilinear(map at (x * width - 0.5, y * height - 0.5))
    ```

    A tap off its map is zero, and a location that is not finite adds nothing. With
    `discrete`, a sample reads the pixel `trunc(x * width + 0.5)`, and likewise for
    y, clamped to the map. out is `[B,Q,H,C]`.

    ```mlir
    %out = attn.deformable ins(%values, %shapes, %locations, %weights
        : !tokens, tensor<2x2xi64>, !pairs, !samples) points(%c3, %c6)
        outs(%empty : !tokens) -> !tokens
    ```
  }];
  let arguments = !con(Attn_DeformableArguments, Attn_Outputs);
  let assemblyFormat = !strconcat(Attn_DeformableIns, "oilist(", Attn_DeformableFormat,
    ")", outsFormat, resultsFormat);
}

def Attn_DeformableBackwardOp : Attn_Op<"deformable_backward"> {
  let summary = "The gradients of `attn.deformable`";
  let description = [{
    The outputs are the gradients of `values`, `locations` and `weights`. With
    `discrete`, that of `locations` is zero.

    ```mlir
    %gradients:3 = attn.deformable_backward ins(%values, %shapes, %locations, %weights
        : !tokens, tensor<2x2xi64>, !pairs, !samples) grads(%dout : !tokens) deterministic
        outs(%empty, %locations, %weights : !tokens, !pairs, !samples)
        -> !tokens, !pairs, !samples
    ```
  }];
  let arguments = !con(Attn_DeformableArguments,
    (ins Attn_Tokens:$out_grad, UnitAttr:$deterministic), Attn_Outputs);
  let assemblyFormat = !strconcat(Attn_DeformableIns,
    "`grads` `(` $out_grad `:` type($out_grad) `)` oilist(", Attn_DeformableFormat,
    "| `deterministic` $deterministic)", outsFormat, resultsFormat);
}

def Attn_Nearest4Op : Attn_Op<"nearest4", segments = []> {
  let summary = "The four nearest points of each cell of a grid";
  let description = [{
    `points` is `[B,N,2]`, as (x, y), with N at least 4. The output is i32
    `[B,height*width,4]`: for cell `y * width + x`, the four points with the smallest
    (squared distance, index), in that order.

    Integer points may lie off the grid; an i64 counts as the nearest i32. Float ones
    are rounded half to even and clamped to the grid, and NaN counts as 0.

    ```mlir
    %table = attn.nearest4 ins(%keyPos : !positions) grid(%height, %width)
        outs(%emptyTable : !table) -> !table
    ```
  }];
  let arguments = !con((ins Attn_Array<[I16, I32, I64, BF16, F16, F32], [3]>:$points,
                            Index:$height, Index:$width), Attn_Outputs);
  let assemblyFormat = [{
    `ins` `(` $points `:` type($points) `)` `grid` `(` $height `,` $width `)`
  }] # outsFormat # resultsFormat;
}

defvar Attn_PointsArguments = (ins
    Attn_Array<[I16, I32, I64, BF16, F16, F32], [3]>:$query_pos,
    Attn_Array<[I16, I32, I64, BF16, F16, F32], [3]>:$key_pos,
    Attn_Floats<5>:$offsets,
    Attn_Floats<4>:$logits,
    Attn_Tokens:$values,
    Attn_Scalar<F32>:$tau,
    Attn_Array<[I32], [3]>:$nearest,
    Index:$height, Index:$width);
defvar Attn_PointsIns = [{
  `ins` `(` $query_pos `,` $key_pos `,` $offsets `,` $logits `,` $values `:`
  type($query_pos) `,` type($key_pos) `,` type($offsets) `,` type($logits) `,`
  type($values) `)` `tau` `(` $tau `:` type($tau) `)`
  `nearest` `(` $nearest `:` type($nearest) `)` `grid` `(` $height `,` $width `)`
}];

def Attn_DeformablePointsOp : Attn_Op<"deformable_points", segments = []> {
  let summary = "Deformable attention over keys that lie on no grid";
  let description = [{
    Positions are `[B,Q,2]` and `[B,N,2]`, as (x, y) in cells. `offsets` is
    `[B,Q,H,P,2]`, `logits` `[B,Q,H,P]`, `values` `[B,N,H,C]`, and `nearest` the table
    of `attn.nearest4`, clamped to `[0,N)`. With e = 1e-6:

    ```
    l_p  = query_pos + offsets_p       cell = floor(l_p + 0.5), clamped to the grid
    j_pn = nearest[cell, n]            d_pn = sqrt(|key_pos[j_pn] - l_p|^2 + e)
    out  = sum_p softmax_p(logits) * sum_n softmax_n(-(max(tau,0) + e) * d_pn) * values[j_pn]
    ```

    A sample whose distance is not finite adds nothing. out is `[B,Q,H,C]`.

    ```mlir
    %out = attn.deformable_points
        ins(%queryPos, %keyPos, %offsets, %logits, %values
            : !positions, !positions, !pairs, !samples, !tokens)
        tau(%tau : tensor<f32>) nearest(%table : !table) grid(%height, %width)
        outs(%empty : !tokens) -> !tokens
    ```
  }];
  let arguments = !con(Attn_PointsArguments, Attn_Outputs);
  let assemblyFormat = Attn_PointsIns # outsFormat # resultsFormat;
}

def Attn_DeformablePointsBackwardOp :
    Attn_Op<"deformable_points_backward", segments = []> {
  let summary = "The gradients of `attn.deformable_points`";
  let description = [{
    The outputs are the gradients of `query_pos` (f32 if that holds integers),
    `offsets`, `logits` and `values`, and that of `tau`, an f32 of rank 0. The choice
    of cell and `key_pos` count as constants.

    ```mlir
    %gradients:5 = attn.deformable_points_backward
        ins(%queryPos, %keyPos, %offsets, %logits, %values
            : !positions, !positions, !pairs, !samples, !tokens)
        tau(%tau : tensor<f32>) nearest(%table : !table) grid(%height, %width)
        grads(%dout : !tokens)
        outs(%queryPos, %offsets, %logits, %empty, %tau
             : !positions, !pairs, !samples, !tokens, tensor<f32>)
        -> !positions, !pairs, !samples, !tokens, tensor<f32>
    ```
  }];
  let arguments = !con(Attn_PointsArguments,
    (ins Attn_Tokens:$out_grad, UnitAttr:$deterministic), Attn_Outputs);
  let assemblyFormat = Attn_PointsIns # [{
    `grads` `(` $out_grad `:` type($out_grad) `)` (`deterministic` $deterministic^)?
  }] # outsFormat # resultsFormat;
}

#endif // ATTN_DIALECT_ATTN_IR_DEFORMABLEOPS_TD
