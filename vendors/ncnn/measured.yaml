# Written by `assay probe run --operators -o FILE`.
- measured_on: "ncnn (ncnn 1.0.20261020, pnnx 20261020) in float32"
- max_opset: 26
- max_rank: 4
- only: [
    Abs, Acos, Acosh, Add, Asin, Asinh, Atan, Atanh, AveragePool, BatchNormalization,
    BlackmanWindow, Ceil, Celu, Clip, Concat, Constant, ConstantOfShape, Conv, ConvTranspose, Cos,
    Cosh, Div, Dropout, Einsum, Elu, Erf, Exp, Expand, Flatten, Floor, Gelu, Gemm,
    GlobalAveragePool, GlobalMaxPool, GridSample, GroupNormalization, HammingWindow, HannWindow,
    HardSigmoid, HardSwish, Identity, InstanceNormalization, LRN, LayerNormalization, LeakyRelu,
    Log, LogSoftmax, MatMul, Max, MaxPool, MelWeightMatrix, Min, Mish, Mul, Neg, PRelu, Pow,
    RMSNormalization, Range, Reciprocal, ReduceL1, ReduceL2, ReduceLogSum, ReduceLogSumExp,
    ReduceMax, ReduceMean, ReduceMin, ReduceProd, ReduceSumSquare, Relu, Reshape, Resize, Round,
    Selu, Shape, Shrink, Sigmoid, Sign, Sin, Sinh, Slice, Softmax, Softplus, Split, Sqrt, Squeeze,
    Sub, Sum, Swish, Tan, Tanh, Transpose, Unsqueeze, Upsample
  ]
  # Left out, refused:
  #   Affine, AffineGrid, And, ArgMax, ArgMin, Attention, BitCast, BitShift, BitwiseAnd,
  #   BitwiseNot, BitwiseOr, BitwiseXor, Cast, CastLike, CausalConvWithState, CenterCropPad,
  #   Col2Im, Compress, ConcatFromSequence, ConvInteger, Crop, CumProd, CumSum, DFT, DeformConv,
  #   DepthToSpace, DequantizeLinear, DequantizePacked, Det, DynamicQuantizeLinear, Equal, Expm1,
  #   EyeLike, GRU, GatherElements, GatherND, GeGLU, GlobalLpPool, Greater, GreaterOrEqual,
  #   GroupedMatMul, Hardmax, If, ImageScaler, IsInf, IsNaN, LSTM, Less, LessOrEqual,
  #   LinearAttention, Log1p, LogCumSumExp, Loop, LpNormalization, LpPool, MatMulInteger,
  #   MaxRoiPool, MaxUnpool, Mean, MeanVarianceNormalization, Mod,
  #   MultiscaleDeformableAttnPlugin_TRT, NegativeLogLikelihoodLoss, NonMaxSuppression, NonZero,
  #   Not, OneHot, Optional, OptionalGetElement, OptionalHasElement, Or, Pack, Pad, QLinearConv,
  #   QLinearMatMul, QuantizeLinear, RNN, ReverseSequence, RoiAlign, RotaryEmbedding, STFT,
  #   ScaledTanh, Scan, Scatter, ScatterElements, ScatterND, SequenceAt, SequenceConstruct,
  #   SequenceEmpty, SequenceErase, SequenceInsert, SequenceLength, SequenceMap,
  #   SimplifiedLayerNormalization, Size, SoftmaxCrossEntropyLoss, Softsign, SplitToSequence,
  #   SwiGLU, TensorScatter, ThresholdedRelu, Tile, TopK, Trilu, Unique, Unpack, Where, Xor,
  #   ai.onnx.preview.FlexAttention, com.microsoft.Attention, com.microsoft.BiasGelu,
  #   com.microsoft.DequantizeLinear, com.microsoft.DynamicQuantizeLSTM,
  #   com.microsoft.DynamicQuantizeMatMul, com.microsoft.EmbedLayerNormalization,
  #   com.microsoft.FastGelu, com.microsoft.FusedConv, com.microsoft.FusedGemm,
  #   com.microsoft.FusedMatMul, com.microsoft.Gelu, com.microsoft.GridSample,
  #   com.microsoft.MatMulIntegerToFloat, com.microsoft.MatMulNBits,
  #   com.microsoft.MultiHeadAttention, com.microsoft.QAttention,
  #   com.microsoft.QEmbedLayerNormalization, com.microsoft.QGemm, com.microsoft.QLinearAdd,
  #   com.microsoft.QLinearAveragePool, com.microsoft.QLinearConcat,
  #   com.microsoft.QLinearGlobalAveragePool, com.microsoft.QLinearLeakyRelu,
  #   com.microsoft.QLinearMul, com.microsoft.QLinearSigmoid, com.microsoft.QLinearSoftmax,
  #   com.microsoft.QLinearWhere, com.microsoft.QuantizeLinear, com.microsoft.QuickGelu,
  #   com.microsoft.SkipLayerNormalization, com.microsoft.SkipSimplifiedLayerNormalization,
  #   mmcv.MMCVDeformConv2d, mmcv.MMCVModulatedDeformConv2d,
  #   mmcv.MMCVMultiScaleDeformableAttention, mmcv.grid_sampler, mmdeploy.MMCVDeformConv2d,
  #   mmdeploy.MMCVModulatedDeformConv2d, mmdeploy.MMCVMultiScaleDeformableAttention,
  #   mmdeploy.grid_sampler
  # Left out, wrong:
  #   Gather, ReduceSum, SpaceToDepth
- without:
    - "Add:type=int32" # wrong
    - "Add:type=int64" # wrong
    - "AveragePool:dilations>1" # refused
    - "AveragePool:ceil_mode=1:count_include_pad=1" # refused
    - "AveragePool:auto_pad=SAME_UPPER" # computed as auto_pad=SAME_LOWER, count_include_pad=1
    - "AveragePool:auto_pad=SAME_LOWER" # computed as count_include_pad=1
    - "Clip:min=computed" # refused
    - "Conv:auto_pad=SAME_LOWER" # refused
    - "ConvTranspose:auto_pad=SAME_UPPER" # refused
    - "ConvTranspose:auto_pad=SAME_LOWER" # refused
    - "ConvTranspose:auto_pad=VALID" # refused
    - "Div:type=int32" # refused
    - "Div:type=int64" # wrong
    - "GridSample:rank=3" # refused
    - "MaxPool:dilations>1" # refused
    - "MaxPool:auto_pad=SAME_UPPER" # computed as auto_pad=SAME_LOWER
    - "Mul:type=int32" # wrong
    - "Mul:type=int64" # wrong
    - "PRelu:slope=computed" # refused
    - "Resize:scales=computed" # refused
    - "Resize:mode=nearest:coordinate_transformation_mode=half_pixel:nearest_mode=round_prefer_floor" # refused
    - "Resize:mode=nearest:coordinate_transformation_mode=half_pixel:nearest_mode=round_prefer_ceil" # refused
    - "Resize:mode=nearest:coordinate_transformation_mode=half_pixel:nearest_mode=floor" # computed as coordinate_transformation_mode=asymmetric
    - "Resize:mode=nearest:coordinate_transformation_mode=half_pixel:nearest_mode=ceil" # refused
    - "Resize:mode=nearest:coordinate_transformation_mode=asymmetric:nearest_mode=round_prefer_floor" # refused
    - "Resize:mode=nearest:coordinate_transformation_mode=asymmetric:nearest_mode=round_prefer_ceil" # refused
    - "Resize:mode=nearest:coordinate_transformation_mode=asymmetric:nearest_mode=ceil" # refused
    - "Resize:mode=nearest:coordinate_transformation_mode=align_corners" # computed as coordinate_transformation_mode=asymmetric, nearest_mode=floor
    - "Resize:mode=nearest:coordinate_transformation_mode=pytorch_half_pixel" # computed as coordinate_transformation_mode=asymmetric, nearest_mode=floor
    - "Resize:mode=linear:coordinate_transformation_mode=asymmetric" # computed as coordinate_transformation_mode=half_pixel
    - "Resize:mode=cubic:coordinate_transformation_mode=asymmetric" # computed as coordinate_transformation_mode=half_pixel
    - "Resize:coordinate_transformation_mode=half_pixel_symmetric" # computed as coordinate_transformation_mode=half_pixel
    - "Resize:coordinate_transformation_mode=tf_crop_and_resize" # refused
    - "Resize:antialias=1" # computed as antialias=0
    - "Resize:mode=cubic:exclude_outside=1" # computed as exclude_outside=0
    - "Resize:mode=cubic:cubic_coeff_a!=-0.75" # computed as cubic_coeff_a=-0.75
    - "Resize:keep_aspect_ratio_policy=not_larger" # refused
    - "Resize:keep_aspect_ratio_policy=not_smaller" # refused
    - "Resize:mode=linear:rank=3" # computed as coordinate_transformation_mode=half_pixel
    - "Resize:mode=nearest:rank=5" # wrong
    - "Resize:mode=linear:rank=5" # wrong
    - "Resize:mode=nearest:resized_axes=0" # refused
    - "Resize:mode=linear:resized_axes=0" # refused
    - "Resize:mode=nearest:resized_axes=1" # refused
    - "Resize:mode=linear:resized_axes=1" # refused
    - "Slice:steps>1" # refused
    - "Slice:steps<0" # refused
    - "Transpose:rank=5" # refused
    - "Transpose:rank>5" # refused
    - "Upsample:mode=linear" # computed as coordinate_transformation_mode=half_pixel
    - "Upsample:mode=cubic" # computed as coordinate_transformation_mode=half_pixel
    - "com.microsoft.Gelu" # refused
    - "com.microsoft.GridSample" # refused
