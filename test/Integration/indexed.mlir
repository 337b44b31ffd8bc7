// attn.indexed_neighborhood, its backward and its plans.

// RUN: %check_sparingly

// GPU-DAG: attend_queries
// GPU-DAG: attend_backward_keys

!members = tensor<2x37x20xi32>
!counts = tensor<2x3xi32>
!runs = tensor<2x3x14x12xi32>
!bounds = tensor<2x8x10xi32>
!entries = tensor<2x740xi64>

// Queries 16 to 31 name scattered keys, and key 5 nine times each. The others name
// runs, which start below 0 and end past the last key.
func.func private @members() -> !members {
  %empty = tensor.empty() : !members
  %members = linalg.map outs(%empty : !members) (%old: i32) {
    %b = linalg.index 0 : index
    %i = linalg.index 1 : index
    %m = linalg.index 2 : index
    %c1 = arith.constant 1 : index
    %c5 = arith.constant 5 : index
    %c9 = arith.constant 9 : index
    %run = affine.apply affine_map<(b, i, m) -> (i floordiv 6 * 8 + m + b * 8 - 8)>(%b, %i, %m)
    %any = affine.apply affine_map<(b, i, m) -> ((i * 7 + m * 11 + b) mod 61)>(%b, %i, %m)
    %early = arith.cmpi slt, %m, %c9 : index
    %scattered = arith.select %early, %c5, %any : index
    %group = affine.apply affine_map<(i) -> (i floordiv 16)>(%i)
    %middle = arith.cmpi eq, %group, %c1 : index
    %key = arith.select %middle, %scattered, %run : index
    %narrow = arith.index_cast %key : index to i32
    linalg.yield %narrow : i32
  }
  return %members : !members
}

// Every target makes the same plan. The middle group has too many runs, and the
// others at most 7.
// CPU:      plans(
// CPU-NEXT:   from -1 to 67
// CPU-NEXT:   from -1 to 7
func.func @plans() -> (!members, !counts, !runs, !bounds, !entries) {
  %members = call @members() : () -> !members
  %m = tensor.empty() : !members
  %c = tensor.empty() : !counts
  %r = tensor.empty() : !runs
  %b = tensor.empty() : !bounds
  %e = tensor.empty() : !entries
  %plan:3 = attn.plan_members ins(%members : !members)
      outs(%m, %c, %r : !members, !counts, !runs) -> !members, !counts, !runs
  %reverse:2 = attn.reverse_members ins(%members : !members)
      outs(%b, %e : !bounds, !entries) -> !bounds, !entries
  return %plan#0, %plan#1, %plan#2, %reverse#0, %reverse#1
      : !members, !counts, !runs, !bounds, !entries
}

!q = tensor<2x4x37x24xf16>
!k = tensor<2x2x61x24xf16>
!v = tensor<2x2x61x13xf16>
!out = tensor<2x4x37x13xf16>
!lse = tensor<2x4x37xf32>
!bias = tensor<2x4x37x20xf16>
!mask = tensor<2x1x37x20xi1>
!bk = tensor<4x24xf32>
!bv = tensor<4x13xf16>

// Without a plan, the op makes its own.
// CPU: attend(
func.func @attend(%q: !q, %k: !k, %v: !v, %bias: !bias, %mask: !mask, %bk: !bk, %bv: !bv) -> !out {
  %members = call @members() : () -> !members
  %o = tensor.empty() : !out
  %out = attn.indexed_neighborhood ins(%q, %k, %v : !q, !k, !v) members(%members : !members)
      bias(%bias : !bias) mask(%mask : !mask) blank_k(%bk : !bk) blank_v(%bv : !bv)
      outs(%o : !out) -> !out
  return %out : !out
}

// CPU: attend_backward(
func.func @attend_backward(%q: !q, %k: !k, %v: !v, %bias: !bias, %bk: !bk, %bv: !bv,
                           %dout: !out, %dlse: !lse) -> (!q, !k, !v, !bias, !bk, !bv) {
  %members = call @members() : () -> !members
  %o = tensor.empty() : !out
  %l = tensor.empty() : !lse
  %out, %lse = attn.indexed_neighborhood ins(%q, %k, %v : !q, !k, !v) members(%members : !members)
      bias(%bias : !bias) blank_k(%bk : !bk) blank_v(%bv : !bv)
      outs(%o, %l : !out, !lse) -> !out, !lse
  %d:6 = attn.indexed_neighborhood_backward ins(%q, %k, %v : !q, !k, !v)
      members(%members : !members) saved(%out, %lse : !out, !lse) grads(%dout, %dlse : !out, !lse)
      bias(%bias : !bias) blank_k(%bk : !bk) blank_v(%bv : !bv) bias_grad blank_k_grad blank_v_grad
      outs(%q, %k, %v, %bias, %bk, %bv : !q, !k, !v, !bias, !bk, !bv) -> !q, !k, !v, !bias, !bk, !bv
  return %d#0, %d#1, %d#2, %d#3, %d#4, %d#5 : !q, !k, !v, !bias, !bk, !bv
}
