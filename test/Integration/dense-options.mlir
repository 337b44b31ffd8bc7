// Each option of attn.dense.

// RUN: %check_sparingly

// CPU: sliding_window(
// CPU: capped_with_slopes_and_sink(
// CPU: biased_and_masked(
// CPU: empty_rows(
// GPU-DAG: sliding_window{{[^ ]* +sm_[^ ]+ +[0-9]+x[0-9]+}}
// GPU-DAG: capped_with_slopes_and_sink{{[^ ]* +sm_[^ ]+ +[0-9]+x[0-9]+}}
// GPU-DAG: biased_and_masked{{[^ ]* +sm_[^ ]+ +[0-9]+x[0-9]+}}
// GPU-DAG: empty_rows{{[^ ]* +sm_[^ ]+ +[0-9]+x[0-9]+}}

func.func @sliding_window(
    %q: tensor<1x4x256x128xbf16>, %k: tensor<1x2x500x128xbf16>, %v: tensor<1x2x500x128xbf16>)
    -> (tensor<1x4x256x128xbf16>, tensor<1x4x256xf32>) {
  %scale = arith.constant -0.1 : f32
  %left = arith.constant 200 : index
  %right = arith.constant 17 : index
  %o = tensor.empty() : tensor<1x4x256x128xbf16>
  %l = tensor.empty() : tensor<1x4x256xf32>
  %out, %lse = attn.dense
      ins(%q, %k, %v : tensor<1x4x256x128xbf16>, tensor<1x2x500x128xbf16>, tensor<1x2x500x128xbf16>)
      scale(%scale) align(bottom_right) left(%left) right(%right)
      outs(%o, %l : tensor<1x4x256x128xbf16>, tensor<1x4x256xf32>)
      -> tensor<1x4x256x128xbf16>, tensor<1x4x256xf32>
  return %out, %lse : tensor<1x4x256x128xbf16>, tensor<1x4x256xf32>
}

func.func @capped_with_slopes_and_sink(
    %q: tensor<2x4x127x64xf16>, %k: tensor<2x4x256x64xf16>, %v: tensor<2x4x256x64xf16>,
    %slopes: tensor<4xf32>, %sink: tensor<2x4xf32>)
    -> (tensor<2x4x127x64xf16>, tensor<2x4x127xf32>) {
  %cap = arith.constant 2.0 : f32
  %o = tensor.empty() : tensor<2x4x127x64xf16>
  %l = tensor.empty() : tensor<2x4x127xf32>
  %out, %lse = attn.dense
      ins(%q, %k, %v : tensor<2x4x127x64xf16>, tensor<2x4x256x64xf16>, tensor<2x4x256x64xf16>)
      causal align(top_left) softcap(%cap)
      slopes(%slopes : tensor<4xf32>) sink(%sink : tensor<2x4xf32>)
      outs(%o, %l : tensor<2x4x127x64xf16>, tensor<2x4x127xf32>)
      -> tensor<2x4x127x64xf16>, tensor<2x4x127xf32>
  return %out, %lse : tensor<2x4x127x64xf16>, tensor<2x4x127xf32>
}

// The bias is shared by the batch, and the mask by the heads.
func.func @biased_and_masked(
    %q: tensor<2x4x500x72xbf16>, %k: tensor<2x4x500x72xbf16>, %v: tensor<2x4x500x72xbf16>,
    %bias: tensor<1x4x500x500xf32>, %mask: tensor<2x1x500x500xi1>)
    -> (tensor<2x4x500x72xbf16>, tensor<2x4x500xf32>) {
  %o = tensor.empty() : tensor<2x4x500x72xbf16>
  %l = tensor.empty() : tensor<2x4x500xf32>
  %out, %lse = attn.dense
      ins(%q, %k, %v : tensor<2x4x500x72xbf16>, tensor<2x4x500x72xbf16>, tensor<2x4x500x72xbf16>)
      bias(%bias : tensor<1x4x500x500xf32>) mask(%mask : tensor<2x1x500x500xi1>)
      outs(%o, %l : tensor<2x4x500x72xbf16>, tensor<2x4x500xf32>)
      -> tensor<2x4x500x72xbf16>, tensor<2x4x500xf32>
  return %out, %lse : tensor<2x4x500x72xbf16>, tensor<2x4x500xf32>
}

// The first 373 queries see no key. The bias is shared by the queries.
func.func @empty_rows(
    %q: tensor<1x4x500x256xbf16>, %k: tensor<1x4x127x256xbf16>, %v: tensor<1x4x127x256xbf16>,
    %bias: tensor<1x4x1x127xbf16>)
    -> (tensor<1x4x500x256xbf16>, tensor<1x4x500xf32>) {
  %o = tensor.empty() : tensor<1x4x500x256xbf16>
  %l = tensor.empty() : tensor<1x4x500xf32>
  %out, %lse = attn.dense
      ins(%q, %k, %v : tensor<1x4x500x256xbf16>, tensor<1x4x127x256xbf16>, tensor<1x4x127x256xbf16>)
      causal align(bottom_right) bias(%bias : tensor<1x4x1x127xbf16>)
      outs(%o, %l : tensor<1x4x500x256xbf16>, tensor<1x4x500xf32>)
      -> tensor<1x4x500x256xbf16>, tensor<1x4x500xf32>
  return %out, %lse : tensor<1x4x500x256xbf16>, tensor<1x4x500xf32>
}
