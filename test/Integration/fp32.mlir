// fp32, which takes the plain lowering instead of the tensor cores.

// RUN: %check_everywhere

// CPU: dense_fp32(
// CPU: skip_list_fp32(
// GPU-DAG: dense_fp32{{[^ ]* +sm_[^ ]+ +-}}
// GPU-DAG: skip_list_fp32{{[^ ]* +sm_[^ ]+ +-}}

func.func @dense_fp32(
    %q: tensor<2x4x127x48xf32>, %k: tensor<2x2x256x48xf32>, %v: tensor<2x2x256x48xf32>,
    %bias: tensor<2x1x127x256xf32>, %sink: tensor<4xf32>)
    -> (tensor<2x4x127x48xf32>, tensor<2x4x127xf32>) {
  %o = tensor.empty() : tensor<2x4x127x48xf32>
  %l = tensor.empty() : tensor<2x4x127xf32>
  %out, %lse = attn.dense
      ins(%q, %k, %v : tensor<2x4x127x48xf32>, tensor<2x2x256x48xf32>, tensor<2x2x256x48xf32>)
      causal align(bottom_right)
      bias(%bias : tensor<2x1x127x256xf32>) sink(%sink : tensor<4xf32>)
      outs(%o, %l : tensor<2x4x127x48xf32>, tensor<2x4x127xf32>)
      -> tensor<2x4x127x48xf32>, tensor<2x4x127xf32>
  return %out, %lse : tensor<2x4x127x48xf32>, tensor<2x4x127xf32>
}

func.func @skip_list_fp32(
    %q: tensor<1x4x500x64xf32>, %k: tensor<1x4x1024x64xf32>, %v: tensor<1x4x1024x64xf32>,
    %list: tensor<1x4x4x10xi16>)
    -> (tensor<1x4x500x64xf32>, tensor<1x4x4x10xi16>, tensor<1x4x500xf32>) {
  %threshold = arith.constant 1.75 : f32
  %o = tensor.empty() : tensor<1x4x500x64xf32>
  %w = tensor.empty() : tensor<1x4x4x10xi16>
  %l = tensor.empty() : tensor<1x4x500xf32>
  %out, %write, %lse = attn.skip_list
      ins(%q, %k, %v : tensor<1x4x500x64xf32>, tensor<1x4x1024x64xf32>, tensor<1x4x1024x64xf32>)
      read(%list : tensor<1x4x4x10xi16>) threshold(%threshold : f32)
      outs(%o, %w, %l : tensor<1x4x500x64xf32>, tensor<1x4x4x10xi16>, tensor<1x4x500xf32>)
      -> tensor<1x4x500x64xf32>, tensor<1x4x4x10xi16>, tensor<1x4x500xf32>
  return %out, %write, %lse : tensor<1x4x500x64xf32>, tensor<1x4x4x10xi16>, tensor<1x4x500xf32>
}
