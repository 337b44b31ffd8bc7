// What sm_100a does differently. Its emulated GPU has 3 multiprocessors, so a block takes
// several tiles of each of these.

// RUN: %report %s sm_100a | FileCheck %s
// RUN: attn-run %s --target sm_100a --check --emulate

// Scores so far apart that rows' shifts keep moving, and the output is rescaled where it
// lies. It leaves in a whole panel and a part of one.
// CHECK-DAG: moving_shifts_online {{.*}} 256x128 {{.*}} tcgen05.mma
!narrow = tensor<1x2x700x80xf16>
func.func @moving_shifts(%q: !narrow, %k: !narrow, %v: !narrow) -> !narrow {
  %scale = arith.constant 1.0 : f32
  %empty = tensor.empty() : !narrow
  %out = attn.dense ins(%q, %k, %v : !narrow, !narrow, !narrow) scale(%scale)
      outs(%empty : !narrow) -> !narrow
  return %out : !narrow
}

// One warpgroup, whose warps store boxes of 32 queries.
// CHECK-DAG: wide_window_online {{.*}} 128x{{.*}} tcgen05.mma
!wide = tensor<1x2x440x192xbf16>
func.func @wide_window(%q: !wide, %k: !wide, %v: !wide) -> !wide {
  %rows = arith.constant 20 : index
  %columns = arith.constant 22 : index
  %empty = tensor.empty() : !wide
  %out = attn.neighborhood ins(%q, %k, %v : !wide, !wide, !wide) grid(%rows, %columns)
      kernel [13, 9] outs(%empty : !wide) -> !wide
  return %out : !wide
}

// CHECK-DAG: large_window_online {{.*}} 256x{{.*}} tcgen05.mma
// CHECK-DAG: small_window_online {{.*}} mma.sync
!video = tensor<1x1x1920x64xbf16>
func.func @large_window(%q: !video, %k: !video, %v: !video) -> !video {
  %frames = arith.constant 8 : index
  %rows = arith.constant 16 : index
  %columns = arith.constant 15 : index
  %empty = tensor.empty() : !video
  %out = attn.neighborhood ins(%q, %k, %v : !video, !video, !video) grid(%frames, %rows, %columns)
      kernel [8, 12, 12] stride [4, 8, 8] outs(%empty : !video) -> !video
  return %out : !video
}

func.func @small_window(%q: !video, %k: !video, %v: !video) -> !video {
  %rows = arith.constant 40 : index
  %columns = arith.constant 48 : index
  %empty = tensor.empty() : !video
  %out = attn.neighborhood ins(%q, %k, %v : !video, !video, !video) grid(%rows, %columns)
      kernel [3, 3] outs(%empty : !video) -> !video
  return %out : !video
}

// Two rings of weights, for their high and low halves, and a tile of keys that both issuers
// read and release.
// CHECK-DAG: values_in_keys_online {{.*}} tcgen05.mma
!new = tensor<2x8x3x128xbf16>
!cache = tensor<2x2x700x128xbf16>
!leading = tensor<2x2x700x80xbf16>
!decoded = tensor<2x8x3x80xbf16>
func.func @values_in_keys(%q: !new, %k: !cache) -> !decoded {
  %scale = arith.constant 1.0 : f32
  %splits = arith.constant 2 : index
  %v = tensor.extract_slice %k[0, 0, 0, 0] [2, 2, 700, 80] [1, 1, 1, 1] : !cache to !leading
  %empty = tensor.empty() : !decoded
  %out = attn.decode ins(%q, %k, %v : !new, !cache, !leading) scale(%scale) splits(%splits)
      outs(%empty : !decoded) -> !decoded
  return %out : !decoded
}
