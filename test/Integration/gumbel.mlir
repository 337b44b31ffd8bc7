// Hard attention and its gradients. Indices must equal the cpu target's, so these inputs have
// no near tie. Seeded slopes have either sign, and a positive one prunes.

// RUN: %check_sparingly

// CPU: draw(
// CPU: draw_backward(
// CPU: noise(
// GPU-DAG: draw_online{{[^ ]* +sm_[^ ]+ +[0-9]+x[0-9]+}}
// GPU-DAG: draw_backward_statistics{{[^ ]* +sm_[^ ]+ +[0-9]+x[0-9]+}}
// GPU-DAG: noise{{[^ ]* +sm_[^ ]+ +-}}

!t = tensor<2x4x256x48xbf16>
!index = tensor<2x4x256xi32>
!slopes = tensor<4xf32>

// Backward is given any indices, which only dv depends on.
func.func @draw(%q: !t, %k: !t, %v: !t, %slopes: !slopes, %seed: tensor<i64>) -> (!t, !index)
    attributes {attn.differentiable = {tau = 0.5 : f32}} {
  %o = tensor.empty() : !t
  %a = tensor.empty() : !index
  %out, %index = attn.gumbel ins(%q, %k, %v : !t, !t, !t) causal slopes(%slopes : !slopes)
      seed(%seed : tensor<i64>) outs(%o, %a : !t, !index) -> !t, !index
  return %out, %index : !t, !index
}

!pairs = tensor<2x3x50x70xf32>

func.func @noise(%seed: i64) -> !pairs {
  %empty = tensor.empty() : !pairs
  %noise = attn.gumbel_noise seed(%seed : i64) outs(%empty : !pairs) -> !pairs
  return %noise : !pairs
}
