# Written by `assay probe run --operators -o FILE`.
- measured_on: "mnn (MNN 3.6.1) in float32, with winograd=3"
- only: [
    Abs, Acos, Acosh, Add, And, ArgMax, ArgMin, Asin, Asinh, Atan, Atanh, AveragePool, BitShift,
    Cast, CastLike, Ceil, Celu, Clip, Compress, Concat, ConcatFromSequence, Constant,
    ConstantOfShape, Conv, ConvTranspose, Cos, Cosh, CumSum, DepthToSpace, Det, Div, Dropout,
    Einsum, Elu, Equal, Erf, Exp, Expand, Expm1, EyeLike, Flatten, Floor, Gather, GatherElements,
    GatherND, Gemm, GlobalAveragePool, GlobalLpPool, GlobalMaxPool, Greater, GreaterOrEqual,
    GridSample, HardSigmoid, HardSwish, Identity, If, LRN, LSTM, LayerNormalization, LeakyRelu,
    LessOrEqual, Log, Log1p, Loop, LpNormalization, LpPool, MatMul, Max, MaxPool, MaxRoiPool,
    MaxUnpool, MeanVarianceNormalization, Min, Mod, Mul, Neg, NegativeLogLikelihoodLoss,
    NonMaxSuppression, NonZero, Not, Or, PRelu, Pad, Pow, RNN, Range, Reciprocal, ReduceL1,
    ReduceL2, ReduceLogSum, ReduceLogSumExp, ReduceMax, ReduceMean, ReduceMin, ReduceProd,
    ReduceSum, ReduceSumSquare, Relu, Reshape, Resize, ReverseSequence, RoiAlign, Round, STFT,
    Scatter, ScatterElements, ScatterND, Selu, SequenceAt, SequenceConstruct, SequenceEmpty,
    SequenceErase, SequenceInsert, SequenceLength, Shape, Sigmoid, Sign, Sin, Sinh, Size, Slice,
    Softmax, SoftmaxCrossEntropyLoss, Softplus, Softsign, SpaceToDepth, Split, SplitToSequence,
    Sqrt, Squeeze, Sub, Sum, Tan, Tanh, ThresholdedRelu, Tile, TopK, Transpose, Trilu, Unsqueeze,
    Upsample, Where, Xor, com.microsoft.GridSample, com.microsoft.QuantizeLinear
  ]
  # Left out, refused:
  #   Affine, AffineGrid, Attention, BitCast, BitwiseAnd, BitwiseNot, BitwiseOr, BitwiseXor,
  #   BlackmanWindow, CausalConvWithState, CenterCropPad, Col2Im, ConvInteger, Crop, CumProd, DFT,
  #   DeformConv, DequantizePacked, GeGLU, GroupNormalization, GroupedMatMul, HammingWindow,
  #   HannWindow, Hardmax, ImageScaler, IsInf, IsNaN, LinearAttention, LogCumSumExp, MatMulInteger,
  #   Mean, MelWeightMatrix, Mish, MultiscaleDeformableAttnPlugin_TRT, Optional,
  #   OptionalGetElement, OptionalHasElement, Pack, QLinearConv, QLinearMatMul, RMSNormalization,
  #   RotaryEmbedding, ScaledTanh, Scan, SequenceMap, SimplifiedLayerNormalization, SwiGLU, Swish,
  #   TensorScatter, Unpack, ai.onnx.preview.FlexAttention, com.microsoft.Attention,
  #   com.microsoft.BiasGelu, com.microsoft.DynamicQuantizeLSTM,
  #   com.microsoft.DynamicQuantizeMatMul, com.microsoft.EmbedLayerNormalization,
  #   com.microsoft.FastGelu, com.microsoft.FusedConv, com.microsoft.FusedGemm,
  #   com.microsoft.FusedMatMul, com.microsoft.MatMulIntegerToFloat, com.microsoft.MatMulNBits,
  #   com.microsoft.MultiHeadAttention, com.microsoft.QAttention,
  #   com.microsoft.QEmbedLayerNormalization, com.microsoft.QGemm, com.microsoft.QLinearAdd,
  #   com.microsoft.QLinearAveragePool, com.microsoft.QLinearConcat,
  #   com.microsoft.QLinearGlobalAveragePool, com.microsoft.QLinearLeakyRelu,
  #   com.microsoft.QLinearMul, com.microsoft.QLinearSigmoid, com.microsoft.QLinearSoftmax,
  #   com.microsoft.QLinearWhere, com.microsoft.QuickGelu, com.microsoft.SkipLayerNormalization,
  #   com.microsoft.SkipSimplifiedLayerNormalization, mmcv.MMCVDeformConv2d,
  #   mmcv.MMCVModulatedDeformConv2d, mmcv.MMCVMultiScaleDeformableAttention, mmcv.grid_sampler,
  #   mmdeploy.MMCVDeformConv2d, mmdeploy.MMCVModulatedDeformConv2d,
  #   mmdeploy.MMCVMultiScaleDeformableAttention, mmdeploy.grid_sampler
  # Left out, wrong:
  #   BatchNormalization, DequantizeLinear, DynamicQuantizeLinear, GRU, Gelu,
  #   InstanceNormalization, Less, LogSoftmax, OneHot, QuantizeLinear, Shrink, Unique,
  #   com.microsoft.DequantizeLinear, com.microsoft.Gelu
- avoid:
    - "Erf" # coarse
- without:
    - "AveragePool:dilations>1" # crashes
    - "AveragePool:rank=5" # crashes
    - "AveragePool:kernel_shape>8" # crashes
    - "AveragePool:ceil_mode=1:count_include_pad=1" # computed as divisor=full_kernel
    - "AveragePool:auto_pad=SAME_LOWER" # computed as auto_pad=SAME_UPPER
    - "Conv:rank=5:dilations>1" # wrong
    - "Gemm:transA=1" # wrong
    - "GridSample:mode=cubic" # computed as mode=bilinear
    - "GridSample:rank=3" # refused
    - "GridSample:padding_mode=reflection" # computed as padding_mode=border
    - "LSTM:direction=reverse" # crashes
    - "LSTM:direction=bidirectional" # crashes
    - "LSTM:input_forget=1" # wrong
    - "LpPool:dilations>1" # crashes
    - "LpPool:ceil_mode=1" # wrong
    - "LpPool:auto_pad=SAME_UPPER" # wrong
    - "LpPool:auto_pad=SAME_LOWER" # wrong
    - "MaxPool:dilations>1" # crashes
    - "MaxPool:rank=5" # crashes
    - "MaxPool:kernel_shape>8" # crashes
    - "MaxPool:auto_pad=SAME_LOWER" # computed as auto_pad=SAME_UPPER
    - "Pad:mode=wrap" # refused
    - "RNN:direction=reverse" # wrong
    - "RNN:layout=1" # wrong
    - "Resize:mode=nearest:coordinate_transformation_mode=half_pixel:nearest_mode=round_prefer_ceil" # computed as nearest_mode=round_prefer_floor
    - "Resize:mode=nearest:coordinate_transformation_mode=half_pixel:nearest_mode=ceil" # computed as nearest_mode=round_prefer_floor
    - "Resize:mode=nearest:coordinate_transformation_mode=asymmetric:nearest_mode=round_prefer_ceil" # computed as nearest_mode=round_prefer_floor
    - "Resize:mode=nearest:coordinate_transformation_mode=asymmetric:nearest_mode=ceil" # computed as nearest_mode=round_prefer_floor
    - "Resize:mode=cubic:coordinate_transformation_mode=half_pixel" # wrong
    - "Resize:mode=cubic:coordinate_transformation_mode=pytorch_half_pixel" # wrong
    - "Resize:coordinate_transformation_mode=half_pixel_symmetric" # computed as coordinate_transformation_mode=asymmetric
    - "Resize:coordinate_transformation_mode=tf_crop_and_resize" # wrong
    - "Resize:antialias=1" # computed as antialias=0
    - "Resize:mode=cubic:exclude_outside=1" # wrong
    - "Resize:mode=cubic:cubic_coeff_a!=-0.75" # wrong
    - "Resize:keep_aspect_ratio_policy=not_larger" # computed as keep_aspect_ratio_policy=stretch, mode=linear
    - "Resize:keep_aspect_ratio_policy=not_smaller" # computed as keep_aspect_ratio_policy=stretch, mode=linear
    - "Resize:mode=linear:rank=5" # crashes
    - "Resize:mode=nearest:resized_axes=0" # refused
    - "Resize:mode=linear:resized_axes=0" # refused
    - "Resize:mode=linear:resized_axes=1" # crashes
    - "RoiAlign:mode=max" # wrong
    - "ScatterElements:reduction=max" # computed as reduction=none
    - "ScatterElements:reduction=min" # computed as reduction=none
    - "ScatterND:reduction=add" # computed as reduction=none
    - "ScatterND:reduction=mul" # computed as reduction=none
    - "ScatterND:reduction=max" # computed as reduction=none
    - "ScatterND:reduction=min" # computed as reduction=none
    - "SpaceToDepth:mode=CRD" # computed as mode=DCR
