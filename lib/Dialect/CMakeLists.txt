attn_library(AttnDialect PUBLIC_NAME Dialect
  Attn/IR/Attention.cpp
  Attn/IR/AttnDialect.cpp
  Attn/IR/DecodeOps.cpp
  Attn/IR/DeformableOps.cpp
  Attn/IR/DenseOps.cpp
  Attn/IR/GatherOps.cpp
  Attn/IR/GumbelOps.cpp
  Attn/IR/IndexedOps.cpp
  Attn/IR/MergeOps.cpp
  Attn/IR/NeighborhoodOps.cpp
  Attn/IR/OnlineOps.cpp
  Attn/IR/ShapeRules.cpp
  Attn/IR/SkipListOps.cpp
  Attn/IR/Stored.cpp
  Attn/IR/Verifiers.cpp
  LINK MLIRArithDialect MLIRBufferizationDialect MLIRDestinationStyleOpInterface
       MLIRTilingInterface)

attn_library(AttnTransforms
  Attn/Transforms/Backward/Diagonals.cpp
  Attn/Transforms/Backward/QueryWalk.cpp
  Attn/Transforms/Backward/Reads.cpp
  Attn/Transforms/Backward/Rules.cpp
  Attn/Transforms/Backward/Sums.cpp
  Attn/Transforms/Blocks.cpp
  Attn/Transforms/BufferizableOpInterfaceImpl.cpp
  Attn/Transforms/Bufferize.cpp
  Attn/Transforms/CheckShapes.cpp
  Attn/Transforms/Decompose.cpp
  Attn/Transforms/Differentiate.cpp
  Attn/Transforms/Elementwise/Body.cpp
  Attn/Transforms/Elementwise/Epilogue.cpp
  Attn/Transforms/Elementwise/Gradients.cpp
  Attn/Transforms/Elementwise/Reverse.cpp
  Attn/Transforms/Fuse.cpp
  Attn/Transforms/Generalize.cpp
  Attn/Transforms/Grid/Box.cpp
  Attn/Transforms/Grid/BoxWalk.cpp
  Attn/Transforms/Grid/Shapes.cpp
  Attn/Transforms/Indexed/Plan.cpp
  Attn/Transforms/Indexed/Reverse.cpp
  Attn/Transforms/Indexed/Sweeps.cpp
  Attn/Transforms/Indexed/Worker.cpp
  Attn/Transforms/KeyWalk.cpp
  Attn/Transforms/OnlineSemantics.cpp
  Attn/Transforms/Outline.cpp
  Attn/Transforms/Plain/Backward.cpp
  Attn/Transforms/Plain/Bins.cpp
  Attn/Transforms/Plain/Forward.cpp
  Attn/Transforms/Plain/Gather.cpp
  Attn/Transforms/Plain/Indexed.cpp
  Attn/Transforms/Plain/Lanes.cpp
  Attn/Transforms/Plain/Merge.cpp
  Attn/Transforms/Plain/Nearest.cpp
  Attn/Transforms/Plain/PlanTiles.cpp
  Attn/Transforms/Raise/Formula.cpp
  Attn/Transforms/Raise/Frame.cpp
  Attn/Transforms/Raise/Inputs.cpp
  Attn/Transforms/Raise/Layout.cpp
  Attn/Transforms/Raise/Options.cpp
  Attn/Transforms/Raise/Raise.cpp
  Attn/Transforms/Raise/Softmax.cpp
  Attn/Transforms/Sample.cpp
  Attn/Transforms/Sequences.cpp
  Attn/Transforms/SplitKeys.cpp
  Attn/Transforms/Tile.cpp
  Attn/Transforms/TilingInterfaceImpl.cpp
  Attn/Transforms/Variants/Decode.cpp
  Attn/Transforms/Variants/Deformable.cpp
  Attn/Transforms/Variants/Dense.cpp
  Attn/Transforms/Variants/Gumbel.cpp
  Attn/Transforms/Variants/Merge.cpp
  Attn/Transforms/Variants/Neighborhood.cpp
  Attn/Transforms/Variants/Noise.cpp
  Attn/Transforms/Variants/OnlineBuilder.cpp
  Attn/Transforms/Variants/Points.cpp
  Attn/Transforms/Variants/SkipList.cpp
  Attn/Transforms/Variants/Taps.cpp
  LINK AttnDialect AttnSupport MLIRBufferizationTransforms MLIRControlFlowDialect
       MLIRLinalgTransforms MLIRMemRefTransforms MLIRSCFTransforms)

attn_library(AttnTileDialect
  Tile/IR/TileDialect.cpp
  Tile/IR/TileOps.cpp
  Tile/IR/TmemOps.cpp
  LINK MLIRGPUDialect)

attn_library(AttnTileTransforms
  Tile/Transforms/Allocate.cpp
  Tile/Transforms/EarlyReads.cpp
  Tile/Transforms/Pipeline.cpp
  Tile/Transforms/Prefetch.cpp
  Tile/Transforms/Rings.cpp
  Tile/Transforms/Rotation.cpp
  Tile/Transforms/SpecializeWarps.cpp
  Tile/Transforms/UseTmem.cpp
  LINK AttnSupport AttnTileDialect MLIRUBDialect)

attn_library(AttnPtxDialect
  Ptx/IR/PtxDialect.cpp
  LINK MLIRLLVMDialect)
