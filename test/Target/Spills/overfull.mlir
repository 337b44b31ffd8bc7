// The check can fail. A thread has 240 registers, and this schedule wants 128 for
// the output, 64 for the scores and 32 for the weights before anything else.

// REQUIRES: ptxas
// RUN: not %fits %s sm_90a 256xbf16 2>&1 | FileCheck %s

// CHECK-DAG: sm_90a, 256xbf16: attn_overfull_online spills {{[1-9][0-9]*}} bytes
// CHECK-DAG: sm_90a, 256xbf16: note: attn_overfull_online{{.*}}: (C75{{[0-9][0-9]}})

!t = tensor<1x1x1024x128xbf16>
func.func @overfull(%q: !t, %k: !t, %v: !t) -> !t {
  %o = tensor.empty() : !t
  %out = attn.dense ins(%q, %k, %v : !t, !t, !t) outs(%o : !t)
      {tile.schedule = {keys = 128, key_stages = 1}} -> !t
  return %out : !t
}
