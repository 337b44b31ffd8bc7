// A split of keys that lie in pages.

// REQUIRES: ptxas
// RUN: %fits %s sm_90a 128xbf16 256xbf16 576xbf16
// RUN: %fits %s sm_89 128xbf16
// RUN: %fits %s sm_100a 64xbf16 128xbf16 256xbf16

!q = tensor<4x32x1x128xbf16>
!cache = tensor<?x8x16x128xbf16>
func.func @paged(%q: !q, %k: !cache, %v: !cache, %lengths: tensor<4xi32>,
                 %pages: tensor<4x?xi32>) -> !q {
  %o = tensor.empty() : !q
  %out = attn.decode ins(%q, %k, %v : !q, !cache, !cache) lengths(%lengths : tensor<4xi32>)
      pages(%pages : tensor<4x?xi32>) outs(%o : !q) -> !q
  return %out : !q
}
