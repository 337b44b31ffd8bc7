// Keys that are split among blocks, for attn.decode and for a variant written by hand.

// RUN: %check_everywhere

// CPU: in_pages(
// CPU: in_long_steps(
// CPU: by_hand(
// GPU-DAG: in_pages_online{{[^ ]* +sm_[^ ]+ +[0-9]+x[0-9]+}}
// GPU-DAG: in_long_steps_online{{[^ ]* +sm_[^ ]+ +[0-9]+x96}}
// GPU-DAG: by_hand_online{{[^ ]* +sm_[^ ]+ +[0-9]+x[0-9]+}}

!q = tensor<2x8x3x64xbf16>
!cache = tensor<9x2x32x64xbf16>
!pages = tensor<2x11xi32>

// A seeded table names pages up to 10, of which two do not exist.
func.func @in_pages(%q: !q, %k: !cache, %v: !cache, %pages: !pages, %sink: tensor<8xf32>) -> !q {
  %o = tensor.empty() : !q
  %out = attn.decode ins(%q, %k, %v : !q, !cache, !cache) pages(%pages : !pages)
      sink(%sink : tensor<8xf32>) outs(%o : !q) -> !q
  return %out : !q
}

// A step has six runs of 16 keys, whose counts fill more than one word.
func.func @in_long_steps(%q: !q, %k: !cache, %v: !cache, %pages: !pages) -> !q {
  %c1 = arith.constant 1 : index
  %o = tensor.empty() : !q
  %out = attn.decode ins(%q, %k, %v : !q, !cache, !cache) pages(%pages : !pages) splits(%c1)
      outs(%o : !q) {tile.schedule = {keys = 96, key_stages = 2}} -> !q
  return %out : !q
}

!k = tensor<2x2x300x64xbf16>
!sums = tensor<2x8x3x32xf32>

// Each head starts at another key, so heads cannot share a product. The scores rise steeply, so
// every step rescales the output. What is stored is the sum of each pair of channels.
func.func @by_hand(%q: !q, %k: !k, %v: !k) -> !sums {
  %c3 = arith.constant 3 : index
  %step = arith.constant 21 : i32
  %end = arith.constant 300 : i32
  %slope = arith.constant 0.125 : f32
  %o = tensor.empty() : !sums
  %out = attn.online ins(%q, %k, %v : !q, !k, !k) splits(%c3) stores [1] outs(%o : !sums) visit {
  ^bb0(%b: i32, %h: i32, %first: i32, %last: i32):
    %begin = arith.muli %h, %step : i32
    attn.yield %begin, %end, %begin, %end : i32, i32, i32, i32
  } score {
  ^bb0(%s: f32, %b: i32, %h: i32, %i: i32, %j: i32):
    %key = arith.sitofp %j : i32 to f32
    %score = math.fma %key, %slope, %s : f32
    attn.yield %score : f32
  } mask {
  ^bb0(%b: i32, %h: i32, %i: i32, %j: i32):
    %begin = arith.muli %h, %step : i32
    %visible = arith.cmpi sge, %j, %begin : i32
    attn.yield %visible : i1
  } output {
  ^bb0(%b: i32, %h: i32, %i: i32, %d: i32, %even: f32, %odd: f32):
    %sum = arith.addf %even, %odd : f32
    attn.yield %sum : f32
  } -> !sums
  return %out : !sums
}
