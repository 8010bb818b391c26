"""Shrinks each hand-derived bound in a copy of the source, and expects its test to fail.

The bounds of one round share a build, so none of them may lie on the path of another's test.
"""

import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
COPY = ROOT / "build/shrunk"
SERIES = "kernels/formula/series.simd.h"
BALLS = "kernels/formula/ball_functions.simd.h"
WIDE_BALLS = "kernels/formula/wide_ball.simd.h"
BATCH_NORM = "kernels/normalization/batch_norm.simd.cc"
ROW_NORM = "kernels/normalization/row_norm.cc"
QUICK = "kernels/formula/quick.cc"
CURVES = "kernels/formula/curve.simd.cc"
BILINEAR = "kernels/resize/bilinear.simd.cc"
SUMS = "kernels/formula/sum.simd.cc"
POOL = "kernels/pool/pool.cc"
PREFIX = "kernels/sequence/prefix.simd.cc"
SOFTMAX = "kernels/normalization/softmax.simd.cc"
DOUBLES = "kernels/rounding/double_double.cc"


class Shrinking(NamedTuple):
    test: str
    file: str
    old: str
    new: str


def ball(operation: str, file: str, old: str, new: str) -> Shrinking:
    return Shrinking(f"Each/BallOperation.*/{operation}", file, old, new)


def bound(name: str, file: str, old: str, new: str) -> Shrinking:
    return Shrinking(f"Bound.Of{name}", file, old, new)


def quick(function: str, file: str, old: str, new: str) -> Shrinking:
    return Shrinking(f"Each/QuickFunction.*/{function}", file, old, new)


ROUNDS = [
    [
        bound(
            "MatrixProducts",
            "kernels/gemm/finisher.h",
            "return roundings",
            "return 0.9 * roundings",
        ),
        bound("DepthwiseConv", "kernels/conv/bands.h", "* 1.001", "* 0.9"),
        bound("WinogradConv", "kernels/conv/winograd_layout.h", "1.001;", "0.9;"),
        bound("Resize", "kernels/resize/interpolate.cc", "*= 1.01", "*= 0.8"),
        bound("GridSample", "kernels/grid_sample/grid_sample.cc", "1.01 *", "0.9 *"),
        bound("PlanarGridSample", "kernels/grid_sample/planar.simd.cc", "1.01 * 9", "1.01 * 6"),
        bound("FourierTransforms", "kernels/sequence/fft.cc", "factor + 3", "factor + 2"),
        bound("WideProducts", "kernels/gemm/wide.simd.h", "1.01 * steps", "0.95 * steps"),
        bound("RowNormalization", ROW_NORM, "kRoundings / 2 + 9", "kRoundings / 2"),
        bound("BatchNormalization", BATCH_NORM, "(8 * kRoundoff)", "(6 * kRoundoff)"),
        bound("NonMaxSuppression", "runtime/ops/onnx/detection.cc", "kError = 64", "kError = 0.1"),
        bound("DoubleDoubles", DOUBLES, "4 * kRoundoff", "0.25 * kRoundoff"),
        ball("Exp", SERIES, "kExpError = 0x1p-49", "kExpError = 0x1p-51"),
        ball("Expm1", SERIES, "kExpm1Error = 0x1p-46", "kExpm1Error = 0x1p-48"),
        ball("Log", SERIES, "kLogError = 0x1p-48", "kLogError = 0x1p-50"),
        ball("Sin", SERIES, "kSinError = 0x1p-48", "kSinError = 0x1p-50"),
        ball("Atan", SERIES, "kAtanError = 0x1p-48", "kAtanError = 0x1p-50"),
        ball("Erf", SERIES, "kErfError = 0x1p-46", "kErfError = 0x1p-49"),
        ball(
            "Add",
            BALLS,
            "Abs(SumError(a.mid, b.mid, sum))",
            "Vec(0.9) * Abs(SumError(a.mid, b.mid, sum))",
        ),
        ball(
            "Multiply",
            BALLS,
            "Where(may_underflow, Vec(kTiny))}",
            "Where(may_underflow, Vec(0.0))}",
        ),
        ball("Divide", BALLS, "(Abs(b.mid) - b.radius)", "Abs(b.mid)"),
        ball("Sqrt", BALLS, "residual / s", "Vec(0.5) * residual / s"),
        ball("Max", BALLS, "chosen.radius, a.radius + b.radius", "chosen.radius, chosen.radius"),
    ],
    [
        bound(
            "WinogradConv",
            "kernels/conv/winograd.simd.cc",
            "return scale *",
            "return 0.875 * scale *",
        ),
        bound(
            "DirectConv", "kernels/gemm/finisher.h", "min(depth, block)", "min(depth, block - 56)"
        ),
        bound("FourierTransforms", "kernels/sequence/fourier.cc", "3 * kRoundoff", "kRoundoff"),
        bound("RowNormalization", ROW_NORM, "kPieceAdditions + 6", "kPieceAdditions"),
        bound("ExactSums", "kernels/rounding/exactness.h", "0x1p52", "0x1p57"),
        bound("BatchNormalization", BATCH_NORM, "(4 * kRoundoff)", "(2 * kRoundoff)"),
        bound("Softmax", SOFTMAX, "2 * kExpError", "0.5 * kExpError"),
        bound("DoubleDoubles", DOUBLES, "product.radius = kSafeMagnitude", "product.radius = 0"),
        bound("ResizeWeights", "kernels/resize/taps.cc", "4 * kRoundoff", "0.5 * kRoundoff"),
        Shrinking(
            "GridSample.*Underflow",
            "kernels/grid_sample/grid_sample.cc",
            "kMostCubicAxes = 2",
            "kMostCubicAxes = 4",
        ),
        bound("Curves", CURVES, "return 8 * kRoundoff", "return 0"),
        Shrinking("Balls.Finished*", BALLS, "2 * kRoundoff", "0.25 * kRoundoff"),
        ball("Exp", BALLS, "kSlack = 1.01", "kSlack = 1"),
        ball("Tanh", BALLS, "2 * kExpm1Error", "kExpm1Error / 4"),
        ball("Erfc", BALLS, "Vec(1.25)", "Vec(1.0)"),
        ball("Atan", BALLS, "Vec(4.0) * x.radius", "x.radius"),
        ball("Multiply", BALLS, "Abs(b.mid) + b.radius, Abs(a.mid)", "Abs(b.mid), Abs(a.mid)"),
    ],
    [
        bound(
            "WinogradConv",
            "kernels/conv/winograd.simd.cc",
            "Max(Load(largest),",
            "Min(Load(largest),",
        ),
        bound("MatrixProducts", "kernels/gemm/tile.simd.h", "<< 51) + 1", "<< 51) - (1L << 50)"),
        bound("QuickBatchNormalization", BATCH_NORM, "kMargin = 33000", "kMargin = 500"),
        Shrinking(
            "Resize.*Underflow", "kernels/resize/interpolate.cc", "range < 0x1p700", "range > 0"
        ),
        Shrinking(
            "GridSample.*Underflow",
            "kernels/grid_sample/grid_sample.cc",
            "kMostLinearAxes = 5",
            "kMostLinearAxes = 8",
        ),
        Shrinking(
            "GridSample.*CancelTwice",
            "kernels/formula/wide_mix.simd.cc",
            "1.01 * steps * steps",
            "0 * steps",
        ),
        ball("Multiply", WIDE_BALLS, "kWideError = 0x1p-102", "kWideError = 0x1p-107"),
        ball("Tanh", WIDE_BALLS, "Vec(0x1p-84)", "Vec(0x1p-87)"),
        ball("Exp", BALLS, "kBelowExpLimit = 0x1p-865", "kBelowExpLimit = 0x1p-866"),
        ball("Erfc", BALLS, "0x1p-210", "0x1p-214"),
        ball("Sin", BALLS, "Vec(0x1p-103), x.radius", "Vec(0x1p-103), Vec(0.9) * x.radius"),
    ],
    [
        bound(
            "ConvOnSmallPlanes",
            "kernels/conv/small_planes.cc",
            "* relative_error_",
            "* 0.9 * relative_error_",
        ),
        bound(
            "StreamedProducts",
            "kernels/gemm/streamed.cc",
            "terms.depth, kDepthBlock)",
            "terms.depth, 200)",
        ),
        bound("ExactCorners", BILINEAR, "binades << 20", "binades << 22"),
        bound("Sums", SUMS, "1.001 * kRoundoff", "0.5 * kRoundoff"),
        bound("ExactShortSums", SUMS, "0x1p52 : 0x1p28", "0x1p52 : 0x1p31"),
        bound("AveragePool", POOL, "(taps_ + 3) * kRoundoff", "(taps_ - 2) * kRoundoff"),
        bound("RunningSums", PREFIX, "kRoundoff * 1.01", "kRoundoff * 0"),
        bound("MixedPixels", "kernels/resize/pixel_mix.simd.cc", "taps + 14", "taps + 9"),
        bound("Softmax", SOFTMAX, "kRadius + 3 * kLogError", "kRadius + 0.25 * kLogError"),
        quick("Erfc", QUICK, "{kQuickSeriesError + (2", "{kQuickSeriesError / 4 + (2"),
        quick("Sigmoid", QUICK, "{exponential, -kExpRange, 0}", "{exponential / 8, -kExpRange, 0}"),
        bound("Curves", CURVES, "? 2 * kQuickSeriesError", "? kQuickSeriesError / 4"),
        quick("Pow", QUICK, "Facts{kQuickPowError", "Facts{kQuickPowError / 64"),
        quick("BlurredExp", QUICK, "(kQuickExpLimit + 1) * a.error", "a.error"),
        quick("Tanh", QUICK, "{kQuickSeriesError + a.error, std::min(low, 0) - 1, 1}", "{0x1p-44}"),
    ],
    [
        bound("QuickFormulas", QUICK, "(1 + 0x1p-10) + 3 * kRoundoff", "0x1p-10"),
        bound("ExactShortSums", SUMS, "? 0x1p52 :", "? 0x1p56 :"),
        bound("Curves", CURVES, ": kQuickSeriesError;", ": kQuickSeriesError / 8;"),
        bound("ExactCorners", BILINEAR, "? 0x1p28", "? 0x1p57"),
        bound(
            "ExactPlanarSums", "kernels/grid_sample/planar.simd.cc", "Vec(0x1p52)", "Vec(0x1p61)"
        ),
        bound("WideSoftmax", "kernels/normalization/softmax_routines.h", "0x1p-61", "0x1p-66"),
        bound("RowMeans", "kernels/formula/sums.cc", "radii[i] == 0 ?", "radii[i] < 0x1p-40 ?"),
        bound("ExactRunningSums", PREFIX, "0x1p28", "0x1p31"),
        Shrinking("FloatProduct.*", "kernels/integer/float_product.cc", "= 2.01 *", "= 0 *"),
        bound("ExactAverages", POOL, "smallest * 0x1p-24", "smallest * 0x1p-19"),
    ],
]


def build(shrinkings: list[Shrinking]) -> None:
    listing = subprocess.check_output(
        ["git", "ls-files", "-co", "--exclude-standard"], cwd=ROOT, text=True
    )
    files = {name: (ROOT / name).read_bytes() for name in listing.splitlines()}
    for _, name, old, new in shrinkings:
        if files[name].count(old.encode()) != 1:
            sys.exit(f"expected '{old}' once in {name}; update {__file__}")
        files[name] = files[name].replace(old.encode(), new.encode())
    for name, content in files.items():
        path = COPY / name
        if not path.exists() or path.read_bytes() != content:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
    for command in (
        "cmake --preset release -DASSAY_BUILD_TESTS=ON",
        "cmake --build --preset release --target assay_tests",
    ):
        subprocess.run(command.split(), cwd=COPY, check=True, stdout=subprocess.DEVNULL)


def is_caught(shrinking: Shrinking) -> bool:
    command = [COPY / "build/release/bin/assay_tests", f"--gtest_filter={shrinking.test}"]
    caught = subprocess.run(command, capture_output=True, check=False).returncode == 1
    print("caught" if caught else "MISSED", *shrinking, sep="  ", flush=True)
    return caught


def main() -> int:
    results = []
    for shrinkings in ROUNDS:
        build(shrinkings)
        results += map(is_caught, shrinkings)
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
