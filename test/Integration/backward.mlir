// Gradients. Each entry runs its forward op first, so that what is saved fits the inputs.

// RUN: %check_sparingly

// CPU: grouped_causal(
// CPU: learned(
// CPU: listed_tiles(
// GPU-DAG: grouped_causal_backward{{[^ ]* +sm_[^ ]+ +[0-9]+x[0-9]+}}
// GPU-DAG: learned_dq{{[^ ]* +sm_[^ ]+ +[0-9]+x[0-9]+}}
// GPU-DAG: listed_tiles_backward{{[^ ]* +sm_[^ ]+ +[0-9]+x[0-9]+}}

!q = tensor<1x4x200x64xbf16>
!k = tensor<1x2x300x64xbf16>
!lse = tensor<1x4x200xf32>

func.func @grouped_causal(%q: !q, %k: !k, %v: !k, %dout: !q, %dlse: !lse) -> (!q, !k, !k) {
  %o = tensor.empty() : !q
  %l = tensor.empty() : !lse
  %d = tensor.empty() : !k
  %out, %lse = attn.dense ins(%q, %k, %v : !q, !k, !k) causal align(bottom_right)
      outs(%o, %l : !q, !lse) -> !q, !lse
  %dq, %dk, %dv = attn.dense_backward ins(%q, %k, %v : !q, !k, !k)
      saved(%out, %lse : !q, !lse) grads(%dout, %dlse : !q, !lse) causal align(bottom_right)
      outs(%o, %d, %d : !q, !k, !k) -> !q, !k, !k
  return %dq, %dk, %dv : !q, !k, !k
}

!bias = tensor<1x1x1x300xf32>
!sink = tensor<4xf32>

// With dropout, in the deterministic form.
func.func @learned(%q: !q, %k: !k, %v: !k, %dout: !q, %bias: !bias, %sink: !sink, %seed: i64)
    -> (!q, !q, !k, !k, !bias) {
  %share = arith.constant 0.25 : f32
  %o = tensor.empty() : !q
  %l = tensor.empty() : !lse
  %d = tensor.empty() : !k
  %out, %lse = attn.dense ins(%q, %k, %v : !q, !k, !k) bias(%bias : !bias) sink(%sink : !sink)
      dropout(%share) seed(%seed : i64) outs(%o, %l : !q, !lse) -> !q, !lse
  %all:4 = attn.dense_backward ins(%q, %k, %v : !q, !k, !k)
      saved(%out, %lse : !q, !lse) grads(%dout : !q) bias(%bias : !bias) sink(%sink : !sink)
      dropout(%share) seed(%seed : i64) bias_grad deterministic
      outs(%o, %d, %d, %bias : !q, !k, !k, !bias) -> !q, !k, !k, !bias
  return %out, %all#0, %all#1, %all#2, %all#3 : !q, !q, !k, !k, !bias
}

!list = tensor<1x4x2x5xi16>

func.func @listed_tiles(%q: !q, %k: !k, %v: !k, %list: !list, %dout: !q) -> (!q, !k, !k) {
  %o = tensor.empty() : !q
  %w = tensor.empty() : !list
  %l = tensor.empty() : !lse
  %d = tensor.empty() : !k
  %out, %next, %lse = attn.skip_list ins(%q, %k, %v : !q, !k, !k) read(%list : !list)
      outs(%o, %w, %l : !q, !list, !lse) -> !q, !list, !lse
  %dq, %dk, %dv = attn.skip_list_backward ins(%q, %k, %v : !q, !k, !k)
      saved(%out, %lse : !q, !lse) grads(%dout : !q) read(%list : !list)
      outs(%o, %d, %d : !q, !k, !k) -> !q, !k, !k
  return %dq, %dk, %dv : !q, !k, !k
}
