// A transformer block in linalg alone, as a front end leaves it: causal attention with
// 4 heads of 16 over 48 tokens, then a feed-forward layer. @main prints a result.

!tokens = tensor<48x64xf32>
!matrix = tensor<64x64xf32>
!heads = tensor<4x48x16xf32>
!scores = tensor<4x48x48xf32>
#pair = affine_map<(h, i, j) -> (h, i, j)>
#element = affine_map<(i, j) -> (i, j)>

func.func private @linear(%x: !tokens, %w: !matrix) -> !tokens {
  %zeros = arith.constant dense<0.0> : !tokens
  %y = linalg.matmul ins(%x, %w : !tokens, !matrix) outs(%zeros : !tokens) -> !tokens
  return %y : !tokens
}

func.func private @project(%x: !tokens, %w: !matrix) -> !heads {
  %y = call @linear(%x, %w) : (!tokens, !matrix) -> !tokens
  %split = tensor.expand_shape %y [[0], [1, 2]] output_shape [48, 4, 16]
      : !tokens into tensor<48x4x16xf32>
  %empty = tensor.empty() : !heads
  %heads = linalg.transpose ins(%split : tensor<48x4x16xf32>) outs(%empty : !heads)
      permutation = [1, 0, 2]
  return %heads : !heads
}

func.func private @block(%x: !tokens, %wq: !matrix, %wk: !matrix, %wv: !matrix, %wo: !matrix,
                         %up: !matrix, %down: !matrix) -> !tokens {
  %scale = arith.constant 0.25 : f32
  %hidden = arith.constant 0xFF800000 : f32
  %noScores = arith.constant dense<0.0> : !scores
  %noHeads = arith.constant dense<0.0> : !heads
  %q = call @project(%x, %wq) : (!tokens, !matrix) -> !heads
  %k = call @project(%x, %wk) : (!tokens, !matrix) -> !heads
  %v = call @project(%x, %wv) : (!tokens, !matrix) -> !heads

  %emptyKeys = tensor.empty() : tensor<4x16x48xf32>
  %keys = linalg.transpose ins(%k : !heads) outs(%emptyKeys : tensor<4x16x48xf32>)
      permutation = [0, 2, 1]
  %products = linalg.batch_matmul ins(%q, %keys : !heads, tensor<4x16x48xf32>)
      outs(%noScores : !scores) -> !scores
  %emptyScores = tensor.empty() : !scores
  %scores = linalg.generic {indexing_maps = [#pair, #pair],
      iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%products : !scores) outs(%emptyScores : !scores) {
  ^bb0(%product: f32, %unused: f32):
    %i = linalg.index 1 : index
    %j = linalg.index 2 : index
    %visible = arith.cmpi sle, %j, %i : index
    %scaled = arith.mulf %product, %scale : f32
    %score = arith.select %visible, %scaled, %hidden : f32
    linalg.yield %score : f32
  } -> !scores
  %weights = linalg.softmax dimension(2) ins(%scores : !scores) outs(%emptyScores : !scores)
      -> !scores
  %mixed = linalg.batch_matmul ins(%weights, %v : !scores, !heads) outs(%noHeads : !heads)
      -> !heads

  %emptySplit = tensor.empty() : tensor<48x4x16xf32>
  %split = linalg.transpose ins(%mixed : !heads) outs(%emptySplit : tensor<48x4x16xf32>)
      permutation = [1, 0, 2]
  %joined = tensor.collapse_shape %split [[0], [1, 2]] : tensor<48x4x16xf32> into !tokens
  %attended = linalg.matmul ins(%joined, %wo : !tokens, !matrix) outs(%x : !tokens) -> !tokens

  %inner = call @linear(%attended, %up) : (!tokens, !matrix) -> !tokens
  %active = linalg.tanh ins(%inner : !tokens) outs(%inner : !tokens) -> !tokens
  %y = linalg.matmul ins(%active, %down : !tokens, !matrix) outs(%attended : !tokens) -> !tokens
  return %y : !tokens
}

// Numbers from -1/4 to 1/4 that look random.
func.func private @draw(%seed: index) -> !matrix {
  %empty = tensor.empty() : !matrix
  %drawn = linalg.generic {indexing_maps = [#element], iterator_types = ["parallel", "parallel"]}
      outs(%empty : !matrix) {
  ^bb0(%unused: f32):
    %i = linalg.index 0 : index
    %j = linalg.index 1 : index
    %place = affine.apply affine_map<(i, j, n) -> (4096 * n + 64 * i + j)>(%i, %j, %seed)
    %square = arith.muli %place, %place : index
    %whole = arith.index_cast %square : index to i64
    %angle = arith.sitofp %whole : i64 to f32
    %sine = math.sin %angle : f32
    %quarter = arith.constant 0.25 : f32
    %number = arith.mulf %sine, %quarter : f32
    linalg.yield %number : f32
  } -> !matrix
  return %drawn : !matrix
}

func.func private @printMemrefF32(tensor<*xf32>)

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %a = call @draw(%c0) : (index) -> !matrix
  %b = call @draw(%c1) : (index) -> !matrix
  %c = call @draw(%c2) : (index) -> !matrix
  %rows = tensor.extract_slice %a[0, 0] [48, 64] [1, 1] : !matrix to !tokens
  %x = call @linear(%rows, %b) : (!tokens, !matrix) -> !tokens
  %y = call @block(%x, %a, %b, %c, %a, %b, %c)
      : (!tokens, !matrix, !matrix, !matrix, !matrix, !matrix, !matrix) -> !tokens
  %any = tensor.cast %y : !tokens to tensor<*xf32>
  call @printMemrefF32(%any) : (tensor<*xf32>) -> ()
  return
}
