"""The kinds of element on which LiteRT's reference kernels run each operator.

Left out are those that a kernel takes and misreads: integers without a scale where it needs one,
int4 where it takes a byte for an element, and types that it does not check for.
"""

# Kinds, and the operators that take just those.
GROUPS = {
    "bool": "LOGICAL_AND LOGICAL_NOT LOGICAL_OR REDUCE_ALL REDUCE_ANY",
    "c64": "COMPLEX_ABS IMAG REAL",
    "f32": """
        CEIL CONV_3D CONV_3D_TRANSPOSE EMBEDDING_LOOKUP_SPARSE FAKE_QUANT L2_POOL_2D
        LOCAL_RESPONSE_NORMALIZATION MULTINOMIAL NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5
        RANDOM_STANDARD_NORMAL RANDOM_UNIFORM RFFT2D SQUARE
    """,
    "f32 f16": "COS SIN",
    "f32 i32": """
        ADD_N POW SEGMENT_SUM UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_MIN UNSORTED_SEGMENT_PROD
        UNSORTED_SEGMENT_SUM
    """,
    "f32 q8": "ELU",
    "i32 i64": "BROADCAST_ARGS",
    "f32 f16 bf16": "FLOOR ROUND",
    "f32 f64 i32": "SIGN",
    "f32 i32 i64": "CUMSUM RANGE ZEROS_LIKE",
    "f32 q8 i32": "SQUARED_DIFFERENCE",
    "f32 q8 q16": "BATCH_MATMUL EXP LOG RSQRT SQRT",
    "f32 q8 qu8": "HARD_SWISH L2_NORMALIZATION LOG_SOFTMAX RELU_0_TO_1 RELU_N1_TO_1",
    "f16 q8 qu8 q16": "DEQUANTIZE",
    "f32 f16 bf16 f64": "ATAN2",
    "f32 f64 i32 i64": "BUCKETIZE",
    "f32 q8 qu8 q16": """
        CONV_2D DEPTHWISE_CONV_2D FULLY_CONNECTED LEAKY_RELU PRELU RELU RELU6 TRANSPOSE_CONV
    """,
    "i32 u32 i64 u64": "STABLEHLO_RNG_BIT_GENERATOR",
    "f32 f16 q8 qu8 q16": "GELU SOFTMAX",
    "f32 q8 q16 i16 i32": "ABS",
    "f32 q8 qu8 q16 i32": "DIV QUANTIZE",
    "q8 q16 i8 i16 i32": "STABLEHLO_SHIFT_LEFT",
    "f32 f16 bf16 q8 qu8 q16": "LOGISTIC TANH",
    "f32 q8 q16 i32 i64 bool": "REDUCE_PROD",
    "f32 q8 q16 i8 i16 i32": "FLOOR_DIV",
    "f32 q8 qu8 q16 i32 i64": "MEAN SUB",
    "f32 q8 q16 i8 i16 i32 i64": "FLOOR_MOD",
    "f32 q8 qu8 i8 u8 i32 bool": "ARG_MAX ARG_MIN",
    "f32 q8 qu8 i8 u8 i32 i64": "DEPTH_TO_SPACE SPACE_TO_DEPTH SPARSE_TO_DENSE",
    "f32 q8 qu8 q16 i32 i64 bool": "SUM",
    "f32 q8 qu8 q16 i8 u8 i16": "AVERAGE_POOL_2D MAX_POOL_2D RESIZE_BILINEAR",
    "f32 qu8 q16 u8 i16 i32 i64": "REVERSE_SEQUENCE",
    "f32 f16 q8 qu8 q16 i16 i32 i64": "ADD GREATER_EQUAL LESS_EQUAL",
    "f32 f16 q8 qu8 q16 i32 i64 bool": "NOT_EQUAL",
    "f32 q8 qu8 i8 u8 i32 i64 bool": "ONE_HOT SCATTER_ND",
    "f32 f16 bf16 q8 q16 i8 i16 i32 i64": "NEG",
    "f32 f16 bf16 q8 qu8 q16 i16 i32 i64": "GREATER LESS",
    "f32 f16 q8 qu8 q16 i16 i32 i64 bool": "EQUAL",
    "f32 q8 qu8 i8 u8 i32 u32 i64 bool": "WHERE",
    "f32 q8 qu8 q16 i8 u8 i16 i32 i64": "MATRIX_DIAG MATRIX_SET_DIAG SPLIT SPLIT_V TOPK_V2 UNIQUE",
    "q8 qu8 q16 i8 u8 i16 u16 i32 u32": "BITWISE_XOR RIGHT_SHIFT",
    "f32 f16 c64 q8 qu8 q16 i16 i32 u32 i64": "MUL",
    "f32 q8 qu8 q16 i8 u8 i16 i32 i64 bool": "REDUCE_MAX REDUCE_MIN",
    "f32 q8 qu8 q16 i8 u8 i16 i32 u32 i64": "PACK",
    "f32 f16 bf16 q8 qu8 q16 i8 u8 i16 i32 bool": "UNPACK",
    "f32 f16 bf16 q8 qu8 q16 i8 u8 i16 i32 i64": "MAXIMUM MINIMUM",
    "f32 f64 q8 qu8 q16 i8 u8 i16 i32 i64 bool": "REDUCE_WINDOW STABLEHLO_REDUCE_WINDOW",
    "f32 f16 bf16 q8 qu8 q16 i8 u8 i16 i32 i64 bool": "GATHER GATHER_ND PAD PADV2 REVERSE_V2",
    "q8 qu8 q16 i8 u8 i16 u16 i32 u32 i64 u64 bool": "STABLEHLO_AND",
    "f32 f16 bf16 f64 c64 i8 u8 i16 u16 i32 u32 i64 u64": "BITCAST",
    "f32 f16 bf16 q8 qu8 q16 i8 u8 i16 u16 i32 u32 bool": "RESIZE_NEAREST_NEIGHBOR",
    "f32 f16 bf16 q8 qu8 q16 i4 i8 u8 i16 i32 u32 i64 bool": "CONCATENATION",
    "f32 f16 f64 q8 qu8 q16 i8 u8 i16 u16 i32 u32 i64 u64 bool": """
        STABLEHLO_ADD STABLEHLO_MAXIMUM STABLEHLO_MINIMUM STABLEHLO_MULTIPLY STABLEHLO_SCATTER
    """,
    "f32 f16 bf16 f64 c64 q8 qu8 q16 i4 i8 u8 i16 u16 i32 u32 i64 bool": "CAST",
    "f32 f16 bf16 f64 c64 q8 qu8 q16 i8 u8 i16 u16 i32 u32 i64 u64 bool": """
        BATCH_TO_SPACE_ND BROADCAST_TO DILATE FILL MIRROR_PAD SELECT SELECT_V2 SPACE_TO_BATCH_ND
        STABLEHLO_GATHER STABLEHLO_PAD STRIDED_SLICE TILE
    """,
    "f32 f16 bf16 f64 c64 q8 qu8 q16 i4 i8 u8 i16 u16 i32 u32 i64 u64 bool": """
        DYNAMIC_UPDATE_SLICE EMBEDDING_LOOKUP EXPAND_DIMS HASHTABLE_LOOKUP RANK RESHAPE SHAPE SLICE
        SQUEEZE TRANSPOSE
    """,
}

SUPPORTED = {name: kinds.split() for kinds, names in GROUPS.items() for name in names.split()}
