"""The commands. scripts/generate writes this file from api/tools/table.cc."""

from assay._keywords import (
    Inputs,
    IntegerList,
    Limit,
    Metric,
    ModelSource,
    NameList,
    Names,
    Numbers,
    Pairs,
    Path,
    Ranges,
    Shapes,
    Size,
    Tolerances,
    VendorResults,
    documented,
    execute,
)
from assay.results import (
    BackendList,
    Benchmark,
    CheckedCases,
    Diagnosis,
    Extraction,
    FileComparison,
    Goldens,
    Inspection,
    Plan,
    Port,
    ProbeList,
    Reduction,
    Rewriting,
    SupportTable,
    Verification,
)


@documented("run")
def run(
    model: ModelSource,
    inputs: Inputs | None = None,
    *,
    set: Pairs | None = None,
    conventions: str | None = None,
    output: Path | None = None,
    all: bool = False,
    tensor: Names | None = None,
    format: str | None = None,
    vendor_layout: str | None = None,
    input: Inputs | None = None,
    random: int | None = None,
    range: Ranges | None = None,
    shape: Shapes | None = None,
    file_layout: str | None = None,
    cast: bool = False,
    layout: str | None = None,
    channel_order: str | None = None,
    scale: Numbers | None = None,
    mean: Numbers | None = None,
    std: Numbers | None = None,
    resize: bool = False,
    dataset: Path | None = None,
    limit: int | None = None,
    feed: Pairs | None = None,
    precision: str | None = None,
    arithmetic: Path | None = None,
    stats: bool = False,
    threads: int | None = None,
    isa: str | None = None,
    max_memory: Size | None = None,
    max_loop_iterations: int | None = None,
) -> Goldens:
    """Run a model and write its golden outputs."""
    return execute("run", Goldens, locals())


@documented("compare")
def compare_files(
    golden: Path,
    vendor: Path,
    *,
    atol: Limit | None = None,
    rtol: Limit | None = None,
    ulp: Limit | None = None,
    cosine: Limit | None = None,
    sqnr: Limit | None = None,
    tolerances: Tolerances | None = None,
    exact: bool = False,
    task: str | None = None,
    metric: Metric | None = None,
    metric_python: Path | None = None,
    labels: Path | None = None,
    agree: float | None = None,
    role: Pairs | None = None,
    iou: float | None = None,
    min_score: float | None = None,
    box_form: str | None = None,
    head: str | None = None,
    anchors: Numbers | None = None,
    layout: str | None = None,
    dtype: str | None = None,
    name_map: Path | None = None,
    encodings: Path | None = None,
    dequantize: Pairs | None = None,
    runner: str | None = None,
    sample: int | None = None,
    html: Path | None = None,
    csv: Path | None = None,
    junit: Path | None = None,
) -> FileComparison:
    """Compare goldens with a vendor's files."""
    return execute("compare", FileComparison, locals())


@documented("diagnose")
def diagnose(
    model: ModelSource,
    inputs: Inputs | None = None,
    vendor: VendorResults | None = None,
    *,
    set: Pairs | None = None,
    conventions: str | None = None,
    sqnr: float | None = None,
    budget: float | None = None,
    mode: str | None = None,
    sdk: str | None = None,
    arithmetic: Path | None = None,
    html: Path | None = None,
    dataset: Path | None = None,
    limit: int | None = None,
    feed: Pairs | None = None,
    input: Inputs | None = None,
    random: int | None = None,
    range: Ranges | None = None,
    shape: Shapes | None = None,
    file_layout: str | None = None,
    cast: bool = False,
    layout: str | None = None,
    channel_order: str | None = None,
    scale: Numbers | None = None,
    mean: Numbers | None = None,
    std: Numbers | None = None,
    resize: bool = False,
    vendor_layout: str | None = None,
    dtype: str | None = None,
    name_map: Path | None = None,
    encodings: Path | None = None,
    dequantize: Pairs | None = None,
    runner: str | None = None,
    sample: int | None = None,
    threads: int | None = None,
    isa: str | None = None,
    max_memory: Size | None = None,
    max_loop_iterations: int | None = None,
) -> Diagnosis:
    """Say why a vendor's results differ."""
    return execute("diagnose", Diagnosis, locals())


@documented("diagnose")
def diagnose_dataset(
    model: ModelSource,
    dataset: Path,
    vendor: VendorResults,
    *,
    set: Pairs | None = None,
    conventions: str | None = None,
    sqnr: float | None = None,
    budget: float | None = None,
    mode: str | None = None,
    sdk: str | None = None,
    arithmetic: Path | None = None,
    html: Path | None = None,
    limit: int | None = None,
    feed: Pairs | None = None,
    input: Inputs | None = None,
    inputs: Inputs | None = None,
    random: int | None = None,
    range: Ranges | None = None,
    shape: Shapes | None = None,
    file_layout: str | None = None,
    cast: bool = False,
    layout: str | None = None,
    channel_order: str | None = None,
    scale: Numbers | None = None,
    mean: Numbers | None = None,
    std: Numbers | None = None,
    resize: bool = False,
    vendor_layout: str | None = None,
    dtype: str | None = None,
    name_map: Path | None = None,
    encodings: Path | None = None,
    dequantize: Pairs | None = None,
    runner: str | None = None,
    sample: int | None = None,
    threads: int | None = None,
    isa: str | None = None,
    max_memory: Size | None = None,
    max_loop_iterations: int | None = None,
) -> Diagnosis:
    """Say why a vendor's results differ."""
    return execute("diagnose", Diagnosis, locals())


@documented("verify")
def verify(
    model: ModelSource,
    inputs: Inputs | None = None,
    *,
    set: Pairs | None = None,
    conventions: str | None = None,
    backend: str | None = None,
    backend_command: str | None = None,
    python: Path | None = None,
    timeout: float | None = None,
    backend_option: Pairs | None = None,
    allow_fallback: bool = False,
    mode: str | None = None,
    plan: Path | None = None,
    sqnr: float | None = None,
    budget: float | None = None,
    dataset: Path | None = None,
    limit: int | None = None,
    feed: Pairs | None = None,
    input: Inputs | None = None,
    random: int | None = None,
    range: Ranges | None = None,
    shape: Shapes | None = None,
    file_layout: str | None = None,
    cast: bool = False,
    layout: str | None = None,
    channel_order: str | None = None,
    scale: Numbers | None = None,
    mean: Numbers | None = None,
    std: Numbers | None = None,
    resize: bool = False,
    threads: int | None = None,
    isa: str | None = None,
    max_memory: Size | None = None,
    max_loop_iterations: int | None = None,
    arithmetic: Path | None = None,
    task: str | None = None,
    metric: Metric | None = None,
    metric_python: Path | None = None,
    labels: Path | None = None,
    agree: float | None = None,
    role: Pairs | None = None,
    iou: float | None = None,
    min_score: float | None = None,
    box_form: str | None = None,
    head: str | None = None,
    anchors: Numbers | None = None,
    calibrate: Path | None = None,
    output: Path | None = None,
    html: Path | None = None,
) -> Verification:
    """Run a model on an SDK, and say whether the port is good, or why not."""
    return execute("verify", Verification, locals())


@documented("rewrite")
def rewrite(
    model: ModelSource,
    inputs: Inputs | None = None,
    *,
    set: Pairs | None = None,
    conventions: str | None = None,
    output: Path | None = None,
    without: Names | None = None,
    without_type: Names | None = None,
    split: bool = False,
    max_rank: int | None = None,
    opset: int | None = None,
    target: Path | None = None,
    backend: str | None = None,
    backend_command: str | None = None,
    python: Path | None = None,
    timeout: float | None = None,
    backend_option: Pairs | None = None,
    allow_fallback: bool = False,
    mode: str | None = None,
    plan: Path | None = None,
    dataset: Path | None = None,
    limit: int | None = None,
    feed: Pairs | None = None,
    input: Inputs | None = None,
    random: int | None = None,
    range: Ranges | None = None,
    shape: Shapes | None = None,
    file_layout: str | None = None,
    cast: bool = False,
    layout: str | None = None,
    channel_order: str | None = None,
    scale: Numbers | None = None,
    mean: Numbers | None = None,
    std: Numbers | None = None,
    resize: bool = False,
    threads: int | None = None,
    isa: str | None = None,
    max_memory: Size | None = None,
    max_loop_iterations: int | None = None,
) -> Rewriting:
    """Turn a model into one that an SDK takes, and measure the cost."""
    return execute("rewrite", Rewriting, locals())


@documented("port")
def port(
    model: ModelSource,
    inputs: Inputs | None = None,
    *,
    set: Pairs | None = None,
    conventions: str | None = None,
    output: Path | None = None,
    mode: str | None = None,
    sqnr: float | None = None,
    calibrate: Path | None = None,
    backend: str | None = None,
    backend_command: str | None = None,
    python: Path | None = None,
    timeout: float | None = None,
    backend_option: Pairs | None = None,
    allow_fallback: bool = False,
    task: str | None = None,
    metric: Metric | None = None,
    metric_python: Path | None = None,
    labels: Path | None = None,
    agree: float | None = None,
    role: Pairs | None = None,
    iou: float | None = None,
    min_score: float | None = None,
    box_form: str | None = None,
    head: str | None = None,
    anchors: Numbers | None = None,
    dataset: Path | None = None,
    limit: int | None = None,
    feed: Pairs | None = None,
    input: Inputs | None = None,
    random: int | None = None,
    range: Ranges | None = None,
    shape: Shapes | None = None,
    file_layout: str | None = None,
    cast: bool = False,
    layout: str | None = None,
    channel_order: str | None = None,
    scale: Numbers | None = None,
    mean: Numbers | None = None,
    std: Numbers | None = None,
    resize: bool = False,
    threads: int | None = None,
    isa: str | None = None,
    max_memory: Size | None = None,
    max_loop_iterations: int | None = None,
) -> Port:
    """Rewrite, tune and check a model for an SDK, and keep the file to ship."""
    return execute("port", Port, locals())


@documented("plan")
def plan(
    model: ModelSource,
    inputs: Inputs | None = None,
    *,
    set: Pairs | None = None,
    conventions: str | None = None,
    mode: str | None = None,
    weights: str | None = None,
    sqnr: float | None = None,
    output: Path | None = None,
    dataset: Path | None = None,
    limit: int | None = None,
    feed: Pairs | None = None,
    task: str | None = None,
    metric: Metric | None = None,
    metric_python: Path | None = None,
    labels: Path | None = None,
    agree: float | None = None,
    role: Pairs | None = None,
    iou: float | None = None,
    min_score: float | None = None,
    box_form: str | None = None,
    head: str | None = None,
    anchors: Numbers | None = None,
    backend: str | None = None,
    backend_command: str | None = None,
    python: Path | None = None,
    timeout: float | None = None,
    backend_option: Pairs | None = None,
    allow_fallback: bool = False,
    input: Inputs | None = None,
    random: int | None = None,
    range: Ranges | None = None,
    shape: Shapes | None = None,
    file_layout: str | None = None,
    cast: bool = False,
    layout: str | None = None,
    channel_order: str | None = None,
    scale: Numbers | None = None,
    mean: Numbers | None = None,
    std: Numbers | None = None,
    resize: bool = False,
    threads: int | None = None,
    isa: str | None = None,
    max_memory: Size | None = None,
    max_loop_iterations: int | None = None,
) -> Plan:
    """Find the nodes that need more bits."""
    return execute("plan", Plan, locals())


@documented("reduce")
def reduce(
    model: ModelSource,
    inputs: Inputs | None = None,
    *,
    set: Pairs | None = None,
    conventions: str | None = None,
    backend: str | None = None,
    backend_command: str | None = None,
    python: Path | None = None,
    timeout: float | None = None,
    backend_option: Pairs | None = None,
    allow_fallback: bool = False,
    mode: str | None = None,
    plan: Path | None = None,
    sqnr: float | None = None,
    budget: float | None = None,
    dataset: Path | None = None,
    limit: int | None = None,
    feed: Pairs | None = None,
    input: Inputs | None = None,
    random: int | None = None,
    range: Ranges | None = None,
    shape: Shapes | None = None,
    file_layout: str | None = None,
    cast: bool = False,
    layout: str | None = None,
    channel_order: str | None = None,
    scale: Numbers | None = None,
    mean: Numbers | None = None,
    std: Numbers | None = None,
    resize: bool = False,
    threads: int | None = None,
    isa: str | None = None,
    max_memory: Size | None = None,
    max_loop_iterations: int | None = None,
    output: Path | None = None,
    scrub: bool = False,
    allow: Names | None = None,
) -> Reduction:
    """Shrink a model on which an SDK fails, for a bug report."""
    return execute("reduce", Reduction, locals())


@documented("backends")
def backends(
    python: Path | None = None,
) -> BackendList:
    """List the SDKs that assay can run, and which are installed."""
    return execute("backends", BackendList, locals())


@documented("inspect")
def inspect(
    model: ModelSource,
    *,
    set: Pairs | None = None,
    conventions: str | None = None,
    shape: Shapes | None = None,
    target: Path | None = None,
    nodes: bool = False,
) -> Inspection:
    """Show a model's shapes, and what may stop a vendor's converter."""
    return execute("inspect", Inspection, locals())


@documented("extract")
def extract(
    model: ModelSource,
    inputs: Inputs | None = None,
    *,
    set: Pairs | None = None,
    conventions: str | None = None,
    from_: Names | None = None,
    to: Names | None = None,
    node: str | None = None,
    output: Path | None = None,
    format: str | None = None,
    input: Inputs | None = None,
    random: int | None = None,
    range: Ranges | None = None,
    shape: Shapes | None = None,
    file_layout: str | None = None,
    cast: bool = False,
    layout: str | None = None,
    channel_order: str | None = None,
    scale: Numbers | None = None,
    mean: Numbers | None = None,
    std: Numbers | None = None,
    resize: bool = False,
    threads: int | None = None,
    isa: str | None = None,
    max_memory: Size | None = None,
    max_loop_iterations: int | None = None,
) -> Extraction:
    """Cut out a part of a model, with its inputs and goldens."""
    return execute("extract", Extraction, locals())


@documented("probe make")
def probe_make(
    folder: Path,
    operators: bool = False,
) -> ProbeList:
    """Write the probes, with inputs and goldens."""
    return execute("probe make", ProbeList, locals())


@documented("probe judge")
def probe_judge(
    folder: Path,
) -> SupportTable:
    """Turn an SDK's results into a support table."""
    return execute("probe judge", SupportTable, locals())


@documented("probe run")
def probe_run(
    folder: Path | None = None,
    *,
    backend: str | None = None,
    backend_command: str | None = None,
    python: Path | None = None,
    timeout: float | None = None,
    backend_option: Pairs | None = None,
    allow_fallback: bool = False,
    mode: str | None = None,
    plan: Path | None = None,
    only: Names | None = None,
    operators: bool = False,
    output: Path | None = None,
) -> SupportTable:
    """Run the probes on an SDK, and print its support table."""
    return execute("probe run", SupportTable, locals())


@documented("bench")
def bench(
    model: ModelSource,
    inputs: Inputs | None = None,
    *,
    set: Pairs | None = None,
    conventions: str | None = None,
    size: IntegerList | None = None,
    mode: NameList | None = None,
    coordinates: NameList | None = None,
    antialias: IntegerList | None = None,
    padding: NameList | None = None,
    align_corners: IntegerList | None = None,
    type: NameList | None = None,
    isa: NameList | None = None,
    threads: IntegerList | None = None,
    seconds: float | None = None,
    csv: Path | None = None,
    variants: bool = False,
    html: Path | None = None,
    backend: str | None = None,
    backend_command: str | None = None,
    python: Path | None = None,
    timeout: float | None = None,
    backend_option: Pairs | None = None,
    allow_fallback: bool = False,
    backend_mode: str | None = None,
    plan: Path | None = None,
    input: Inputs | None = None,
    random: int | None = None,
    range: Ranges | None = None,
    shape: Shapes | None = None,
    file_layout: str | None = None,
    cast: bool = False,
    layout: str | None = None,
    channel_order: str | None = None,
    scale: Numbers | None = None,
    mean: Numbers | None = None,
    std: Numbers | None = None,
    resize: bool = False,
) -> Benchmark:
    """Time the variants of Resize or GridSample, or a model's nodes."""
    return execute("bench", Benchmark, locals())


@documented("check")
def check(
    *folders: Path,
    exact: bool = False,
    threads: int | None = None,
    isa: str | None = None,
    max_memory: Size | None = None,
    max_loop_iterations: int | None = None,
) -> CheckedCases:
    """Run folders of ONNX test data."""
    return execute("check", CheckedCases, locals())
