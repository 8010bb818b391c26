# Written by `assay probe run --operators -o FILE`.
- measured_on: "opencv (opencv 5.1.0) in float32"
- only: [
    Abs, Acos, Acosh, Add, AffineGrid, And, ArgMax, ArgMin, Asin, Asinh, Atan, Atanh, Attention,
    AveragePool, BatchNormalization, BitCast, BitShift, BitwiseAnd, BitwiseNot, BitwiseOr,
    BitwiseXor, BlackmanWindow, Cast, CastLike, CausalConvWithState, Ceil, Celu, CenterCropPad,
    Clip, Compress, Concat, Constant, ConstantOfShape, Conv, ConvInteger, ConvTranspose, Cos, Cosh,
    CumProd, CumSum, DFT, DepthToSpace, DequantizeLinear, Det, Div, Dropout, DynamicQuantizeLinear,
    Einsum, Elu, Equal, Erf, Exp, Expand, EyeLike, Flatten, Floor, GRU, Gather, GatherElements,
    GatherND, Gelu, Gemm, GlobalAveragePool, GlobalMaxPool, Greater, GreaterOrEqual, GridSample,
    GroupNormalization, HammingWindow, HannWindow, HardSigmoid, HardSwish, Hardmax, Identity, If,
    ImageScaler, InstanceNormalization, IsInf, IsNaN, LRN, LSTM, LayerNormalization, LeakyRelu,
    Less, LessOrEqual, LinearAttention, Log, LogSoftmax, LpNormalization, LpPool, MatMul,
    MatMulInteger, Max, MaxPool, MaxUnpool, Mean, Min, Mish, Mod, Mul, Neg,
    NegativeLogLikelihoodLoss, NonMaxSuppression, NonZero, Not, OneHot, Or, PRelu, Pad, Pow,
    QLinearConv, QLinearMatMul, QuantizeLinear, RMSNormalization, RNN, Range, Reciprocal, ReduceL1,
    ReduceL2, ReduceLogSum, ReduceLogSumExp, ReduceMax, ReduceMean, ReduceMin, ReduceProd,
    ReduceSum, ReduceSumSquare, Relu, Reshape, Resize, RoiAlign, RotaryEmbedding, Round, Scan,
    Scatter, ScatterElements, ScatterND, Selu, Shape, Shrink, Sigmoid, Sign,
    SimplifiedLayerNormalization, Sin, Sinh, Size, Slice, Softmax, SoftmaxCrossEntropyLoss,
    Softplus, Softsign, SpaceToDepth, Split, Sqrt, Squeeze, Sub, Sum, Swish, Tan, Tanh,
    ThresholdedRelu, Tile, TopK, Transpose, Trilu, Unique, Unsqueeze, Upsample, Where, Xor,
    ai.onnx.preview.FlexAttention, com.microsoft.DequantizeLinear, com.microsoft.Gelu,
    com.microsoft.GridSample, com.microsoft.MatMulNBits, com.microsoft.MultiHeadAttention,
    com.microsoft.QLinearAdd, com.microsoft.QLinearAveragePool,
    com.microsoft.QLinearGlobalAveragePool, com.microsoft.QLinearLeakyRelu,
    com.microsoft.QLinearMul, com.microsoft.QLinearSigmoid, com.microsoft.QLinearSoftmax,
    com.microsoft.QuantizeLinear, com.microsoft.SkipSimplifiedLayerNormalization
  ]
  # Left out, refused:
  #   Affine, Col2Im, ConcatFromSequence, Crop, DeformConv, DequantizePacked, Expm1, GeGLU,
  #   GlobalLpPool, GroupedMatMul, Log1p, LogCumSumExp, Loop, MaxRoiPool,
  #   MeanVarianceNormalization, MelWeightMatrix, MultiscaleDeformableAttnPlugin_TRT, Optional,
  #   OptionalGetElement, OptionalHasElement, Pack, ReverseSequence, STFT, ScaledTanh, SequenceAt,
  #   SequenceConstruct, SequenceEmpty, SequenceErase, SequenceInsert, SequenceLength, SequenceMap,
  #   SplitToSequence, SwiGLU, TensorScatter, Unpack, com.microsoft.Attention,
  #   com.microsoft.BiasGelu, com.microsoft.DynamicQuantizeLSTM,
  #   com.microsoft.DynamicQuantizeMatMul, com.microsoft.EmbedLayerNormalization,
  #   com.microsoft.FastGelu, com.microsoft.FusedConv, com.microsoft.FusedGemm,
  #   com.microsoft.FusedMatMul, com.microsoft.MatMulIntegerToFloat, com.microsoft.QAttention,
  #   com.microsoft.QEmbedLayerNormalization, com.microsoft.QGemm, com.microsoft.QLinearConcat,
  #   com.microsoft.QLinearWhere, com.microsoft.QuickGelu, com.microsoft.SkipLayerNormalization,
  #   mmcv.MMCVDeformConv2d, mmcv.MMCVModulatedDeformConv2d,
  #   mmcv.MMCVMultiScaleDeformableAttention, mmcv.grid_sampler, mmdeploy.MMCVDeformConv2d,
  #   mmdeploy.MMCVModulatedDeformConv2d, mmdeploy.MMCVMultiScaleDeformableAttention,
  #   mmdeploy.grid_sampler
- without:
    - "DFT:inverse=1" # wrong
    - "GridSample:rank=3" # refused
    - "LSTM:input_forget=1" # wrong
    - "Resize:coordinate_transformation_mode=tf_crop_and_resize" # refused
    - "Resize:keep_aspect_ratio_policy=not_larger" # refused
    - "Resize:keep_aspect_ratio_policy=not_smaller" # refused
    - "Resize:mode=nearest:rank=3" # refused
    - "Resize:mode=linear:rank=3" # refused
    - "Resize:mode=nearest:rank=5" # refused
    - "Resize:mode=linear:rank=5" # refused
    - "Resize:mode=nearest:resized_axes=0" # wrong
    - "Resize:mode=linear:resized_axes=0" # wrong
    - "Resize:mode=nearest:resized_axes=1" # wrong
    - "Resize:mode=linear:resized_axes=1" # wrong
    - "Upsample:mode=linear" # refused
    - "Upsample:mode=cubic" # refused
    - "com.microsoft.Attention" # refused
