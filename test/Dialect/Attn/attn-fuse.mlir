// RUN: attn-opt %s --attn-generalize --attn-fuse | FileCheck %s
// RUN: attn-compile %s --target sm_90a --emit=ptx | FileCheck %s --check-prefix=LAUNCHES

!t = tensor<1x2x200x64xbf16>
!rows = tensor<1x2x200xf32>

// CHECK-LABEL: @chain
// CHECK:         linalg.generic
// CHECK:           math.exp
// CHECK:           arith.mulf
// CHECK-NOT:     linalg.{{generic|mul|exp}}
// LAUNCHES:      "entry":"chain"{{.*}}"launches":[{"kernel":"attn_chain_generic"
// LAUNCHES-NOT:  "kernel"
func.func @chain(%a: !rows, %b: !rows) -> !rows {
  %empty = tensor.empty() : !rows
  %power = linalg.exp ins(%a : !rows) outs(%empty : !rows) -> !rows
  %product = linalg.mul ins(%power, %b : !rows, !rows) outs(%empty : !rows) -> !rows
  return %product : !rows
}

// Attention and a gate are one kernel, which still rounds out before the gate.
// CHECK-LABEL: @gated
// CHECK-SAME:    %[[GATE:[^:]*]]: tensor<1x2x200x64xbf16>)
// CHECK:         attn.online {{.*}} stores [1]
// CHECK:         output {
// CHECK-DAG:       %[[OUT:.*]] = arith.truncf
// CHECK-DAG:       tensor.extract %[[GATE]]
// CHECK:           %[[OPEN:.*]] = math.tanh
// CHECK:           arith.mulf %[[OUT]], %[[OPEN]]
// CHECK-NOT:     linalg
// LAUNCHES:      "entry":"gated"{{.*}}"launches":[{"kernel":"attn_gated_online"
// LAUNCHES-NOT:  "kernel"
func.func @gated(%q: !t, %k: !t, %v: !t, %gate: !t) -> (!t, !rows) {
  %empty = tensor.empty() : !t
  %emptyLse = tensor.empty() : !rows
  %out, %lse = attn.dense ins(%q, %k, %v : !t, !t, !t)
      outs(%empty, %emptyLse : !t, !rows) -> !t, !rows
  %open = linalg.tanh ins(%gate : !t) outs(%empty : !t) -> !t
  %gated = linalg.mul ins(%out, %open : !t, !t) outs(%empty : !t) -> !t
  return %gated, %lse : !t, !rows
}

// CHECK-LABEL: @out_is_needed_too
// CHECK-NOT:     output
// CHECK:         linalg.exp
// LAUNCHES:      "entry":"out_is_needed_too"
func.func @out_is_needed_too(%q: !t, %k: !t, %v: !t) -> (!t, !t) {
  %empty = tensor.empty() : !t
  %out = attn.dense ins(%q, %k, %v : !t, !t, !t) outs(%empty : !t) -> !t
  %power = linalg.exp ins(%out : !t) outs(%empty : !t) -> !t
  return %out, %power : !t, !t
}

// A region does not see lse.
// CHECK-LABEL: @needs_lse
// CHECK-NOT:     output
// CHECK:         linalg.generic
func.func @needs_lse(%q: !t, %k: !t, %v: !t) -> !t {
  %empty = tensor.empty() : !t
  %emptyLse = tensor.empty() : !rows
  %out, %lse = attn.dense ins(%q, %k, %v : !t, !t, !t) outs(%empty, %emptyLse : !t, !rows)
      -> !t, !rows
  %wide = tensor.empty() : tensor<1x2x200x64xf32>
  %spread = linalg.broadcast ins(%lse : !rows) outs(%wide : tensor<1x2x200x64xf32>) dimensions = [3]
  %sum = linalg.map ins(%out, %spread : !t, tensor<1x2x200x64xf32>) outs(%empty : !t)
      (%o: bf16, %l: f32, %unused: bf16) {
    %narrow = arith.truncf %l : f32 to bf16
    %both = arith.addf %o, %narrow : bf16
    linalg.yield %both : bf16
  }
  return %sum : !t
}

// CHECK-LABEL: @transposed
// CHECK-NOT:     output
// CHECK:         linalg.transpose
func.func @transposed(%q: !t, %k: !t, %v: !t) -> tensor<1x200x2x64xbf16> {
  %empty = tensor.empty() : !t
  %out = attn.dense ins(%q, %k, %v : !t, !t, !t) outs(%empty : !t) -> !t
  %other = tensor.empty() : tensor<1x200x2x64xbf16>
  %moved = linalg.transpose ins(%out : !t) outs(%other : tensor<1x200x2x64xbf16>)
      permutation = [0, 2, 1, 3]
  return %moved : tensor<1x200x2x64xbf16>
}
