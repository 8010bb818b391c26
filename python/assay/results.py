"""What the commands return. scripts/generate writes this file from include/assay/results.h.

An attribute is the key of that name in the command's JSON. Where a report lacks a key, a float is
NaN and anything else is empty. An SQNR is in dB, and is infinite where there is no error.
"""

from typing import Any, ClassVar, Literal

from assay._reports import Record, Report

Verdict = Literal[
    "identical",
    "rounding",
    "degraded",
    "harness",
    "convention",
    "deviation",
    "unexplained",
    "refused",
    "crashed",
    "converted",
]
Slip = Literal[
    "",
    "input_scale",
    "input_channels",
    "input_layout",
    "input_data",
    "output_order",
    "output_stride",
    "output_quantized",
    "batch",
]
Mechanism = Literal[
    "",
    "overflow",
    "underflow",
    "outlier",
    "shared_scale",
    "coordinate",
    "clipping",
    "noise",
    "drift",
]


class GoldenTensor(Record):
    """A tensor that a run has computed or read."""

    name: str
    role: str
    """"input", "output" or "intermediate"."""
    file: str
    """Within the golden folder."""
    dtype: str
    shape: list[int]
    sha256: str
    min: float
    max: float
    predicted: bool
    """Whether the arithmetic that was asked for settles its bits."""
    _DEFAULTS: ClassVar = {"predicted": True}


class UnpredictedNode(Record):
    """A node whose bits the arithmetic that was asked for does not settle."""

    node: str
    op_type: str
    reason: str
    _KEYS: ClassVar = {"op_type": "operator"}


class NodeTime(Record):
    """How long a node took, and how many of its elements needed more precision."""

    node: str
    op_type: str
    seconds: float
    elements: int
    double_double: int
    exact: int
    assumed_ties: int
    _KEYS: ClassVar = {"op_type": "operator"}


class Goldens(Report):
    """The result of `run`."""

    tensors: list[GoldenTensor]
    """Empty for a data set."""
    samples: int
    """Of a data set."""
    already_there: int
    """The samples that an earlier run had computed."""
    not_predicted: list[UnpredictedNode]
    stats: list[NodeTime]
    next: list[str]
    """Commands of the tool whose format was written."""
    warnings: list[str]


class Interval(Record):
    """A confidence interval."""

    low: float
    high: float


class Accuracy(Record):
    """The shares of the labelled samples that each side gets right."""

    golden: float
    vendor: float
    samples: int


class SampleAgreement(Record):
    """How well one sample agrees."""

    sample: str
    agreement: float


class Task(Record):
    """How well classes, pixels, boxes or vectors agree. Each task has only its own figures."""

    name: str
    passed: bool
    agreement: float
    """NaN if the goldens prove nothing."""
    needed: float
    interval: Interval | None
    accuracy: Accuracy | None
    near_ties: int
    excused: int
    """The near-ties that float32's rounding explains."""
    outputs: list[str]
    """Those that it judges in full."""
    faults: list[str]
    """What fails it at any agreement."""
    spoilt: list[str]
    """Samples with a missing output or a NaN."""
    worst: list[SampleAgreement]
    output: str
    """That holds the classes or the pixels."""
    count: int
    changed: int
    k: int
    top_k_agreement: float
    iou: dict[str, float]
    """By class."""
    mean_iou: float
    lost_classes: list[int]
    objects: int
    lost_objects: int
    golden_boxes: int
    vendor_boxes: int
    matched: int
    lost: int
    gained: int
    moved: int
    crossed_min_score: int
    nearby_agreement: float
    """Its mean over least scores from half to twice the given one."""
    largest_score_change: float
    read_as: str
    """Where the boxes and the scores were taken to be."""
    vectors: int
    lowest_cosine: float
    largest_length_change: float
    lowest: float
    """The user's metric, on its worst sample."""


class WorstElement(Record):
    """The mismatch with the largest error or, if there is none, the largest error of all."""

    index: list[int]
    golden: float
    vendor: float


class TopK(Record):
    """How well the highest scores of a tensor agree."""

    k: int
    top_1_agreement: float
    top_k_agreement: float


class ComparedTensor(Record):
    """How a vendor's tensor differs from its golden."""

    name: str
    role: str
    dtype: str
    shape: list[int]
    status: str
    sample: str
    """Its folder, in a data set."""
    source: str
    """What that sample was made from."""
    vendor_name: str
    inferences: list[str]
    """What had to be assumed to read it."""
    message: str
    identical: bool
    tolerance: str
    """The rule that was applied, in words."""
    count: int
    mismatches: int
    nan_mismatches: int
    inf_mismatches: int
    max_abs_error: float
    mean_abs_error: float
    max_rel_error: float
    mean_rel_error: float
    max_ulps: float
    cosine: float
    sqnr: float
    rms: float
    """Of the golden."""
    worst: WorstElement | None
    top_k: TopK | None


class DatasetOutput(Record):
    """One output, over all samples."""

    name: str
    measure: str
    """What the figures are: "sqnr", or "equal_share" for labels."""
    median: float
    worst: float
    worst_sample: str
    passed_share: float
    by_sample: list[float]


class SamplePair(Record):
    """A sample, and the vendor's result that was taken for it."""

    source: str
    result: str


class DatasetSummary(Record):
    """A comparison of a data set, in short."""

    samples: int
    outputs: list[DatasetOutput]
    worst_samples: list[str]
    stream: bool
    paired_by: str
    pairs: list[SamplePair]
    missing: list[str]
    """Samples without a result."""
    strays: list[str]
    """Results without a sample."""


class FileComparison(Report):
    """The result of `compare`."""

    summary: str
    first_failure: str | None
    tensors: list[ComparedTensor]
    unpaired_vendor_tensors: list[str]
    proposed_name_map: dict[str, str]
    dataset: DatasetSummary | None
    task: Task | None
    suggested_task: str


class Finding(Record):
    """Something that is wrong with a port."""

    verdict: Verdict
    node: str
    """Or an operator type, or an input."""
    op_type: str
    tensor: str
    """The first that shows it."""
    description: str
    cause: dict[str, Any]
    """The attributes that reproduce the vendor's result."""
    set: list[str]
    """The same, as values of --set."""
    confirmed: bool
    """Whether they bring the node within its bound."""
    fault: int
    """Findings with the same number are alternatives."""
    error_before: float
    """The mean error over the mean magnitude."""
    error_after: float
    """The same, under the cause."""
    slip: Slip
    mechanism: Mechanism
    message: str
    """The SDK's own words."""
    dump_next: list[str]
    """Tensors that would narrow it down."""
    _KEYS: ClassVar = {"op_type": "operator"}


class Output(Record):
    """How usable one of the model's outputs is."""

    name: str
    sqnr: float
    worst_part: str
    """Such as "channel 4"; empty if the output has no parts."""
    worst_part_sqnr: float
    not_finite: int


class Coverage(Record):
    """How many of the nodes were judged, and how."""

    alone: int
    in_stretches: int
    nodes: int


class BitMatch(Record):
    """What the bits of a quantized model's results show."""

    matches: list[str]
    """The arithmetics that give them."""
    first_difference: str | None
    """A node."""
    text: str


class SampleQuality(Record):
    """The worst output of one sample."""

    source: str
    sqnr: float
    step_sqnr: float
    """For a stream: that of the frame alone, from the vendor's own state."""


class Onset(Record):
    """Where a stream becomes unusable."""

    frame: int
    cause: str
    """"drift" or "step"."""


class Diagnosis(Report):
    """The result of `diagnose`."""

    verdict: Verdict
    summary: str
    findings: list[Finding]
    outputs: list[Output]
    usable: bool
    needed_sqnr: float
    precision: str
    arithmetic: str
    bits: BitMatch | None
    task: Task | None
    checked: Coverage
    could_hide: float
    """The largest error that could have gone unseen, over the signal."""
    tensors_compared: int
    stretches: int
    guesses_tried: int
    guesses_skipped: int
    budget_seconds: float
    samples: list[SampleQuality]
    """Of a data set."""
    sample: int
    """The one that the findings are about."""
    stream: Onset | None
    next: str
    """A command that would help."""


class Backend(Record):
    """The SDK that was run."""

    name: str
    version: str
    mode: str
    options: dict[str, Any]
    simulator: bool
    runs: int


class Calibration(Record):
    """How many samples calibrated, and how many judged."""

    calibrating: int
    judging: int
    held_out: bool
    """Whether no sample did both."""


class FollowedPlan(Record):
    """How an SDK was told of a plan."""

    confirmed: bool
    """Whether the SDK's own model shows that it was followed."""
    settings: Any


class ModelVerification(Diagnosis):
    """How a model did on an SDK."""

    backend: Backend
    calibration: Calibration | None
    plan: FollowedPlan | None
    ran: list[str] | None
    """The nodes that the SDK ran itself, if it tells."""
    fallbacks: list[str]
    """Those that it left to a CPU."""
    remarks: list[str]
    message: str
    """With which the SDK failed."""
    artifact: str
    """The file that the SDK loads, within the folder of -o."""


class VerifiedPart(Record):
    """One part of a model that was split."""

    file: str
    runs_on: str
    """"device" or "host"."""
    verify: ModelVerification | None


class Verification(ModelVerification):
    """The result of `verify`. For a folder of parts it has only the worst verdict, the parts,
    and any task.
    """

    parts: list[VerifiedPart]


class Reduction(ModelVerification):
    """The result of `reduce`. Its verdict is that of the small model, and it passes if one was
    written.
    """

    model: str | None
    golden: str | None
    nodes_before: int
    nodes: int
    bug_report: str
    unscrubbed: list[str]
    _KEYS: ClassVar = {"bug_report": "text"}


class Cost(Record):
    """The size of a model, or of what stands for one node."""

    nodes: int
    operations: int
    weight_bytes: int


class Obstacle(Record):
    """A node that no rule brings within the limits."""

    node: str
    op_type: str
    reason: str


class RewrittenNode(Record):
    """A node that was replaced."""

    node: str
    op_type: str
    rules: list[str]
    fidelity: str
    assumes_finite: bool
    distance: float | None
    made_of: list[str]
    before: Cost
    after: Cost


class OutputDistance(Record):
    """How far an output of the new model is from the old model's."""

    name: str
    distance: float


class Reshaped(Record):
    """An input or output whose shape has changed."""

    name: str
    before: list[int]
    after: list[int]


class Retyped(Record):
    """An input or output whose type has changed."""

    name: str
    before: str
    after: str


class SplitPart(Record):
    """A file that --split has written."""

    file: str
    runs_on: str
    """"device" or "host"."""
    nodes: int
    share: float
    """Of the multiply-adds."""


class Rewriting(Report):
    """The result of `rewrite`."""

    model: str | None
    obstacles: list[Obstacle]
    opset: int
    before: Cost
    after: Cost
    nodes: list[RewrittenNode]
    outputs: list[OutputDistance]
    checked_on: list[str]
    reshaped: list[Reshaped]
    retyped: list[Retyped]
    parts: list[SplitPart]
    on_host: list[Obstacle]
    verify: ModelVerification | None
    """With a backend."""
    rounds: int
    conversions: int
    faults: list[str]
    notes: list[str]
    next: str
    """A command that would help."""


class RankedNode(Record):
    """The harm that rounding one node does."""

    node: str
    op_type: str
    sqnr: float
    _KEYS: ClassVar = {"op_type": "operator"}


class Plan(Report):
    """The result of `plan`."""

    keep: list[str]
    """The nodes that need more bits."""
    int16: list[str]
    """Those of them for which 16 bits are enough."""
    wide_share: float
    """Of the multiply-adds, those that are kept out of the narrow type."""
    mode: str
    sqnr_before: float
    sqnr_after: float
    needed_sqnr: float
    samples: int
    ranking: list[RankedNode]
    tools: dict[str, Any]
    """The plan as each vendor's tool takes it."""
    model: str
    """A copy with named nodes, if one was needed."""
    backend: Backend | None
    """That confirmed it."""
    sqnr: float
    """Of the worst output of the worst sample, on that backend or for a task."""
    agreement: float | None
    task: Task | None


class WideNodes(Record):
    """The nodes that are kept out of the narrow type."""

    keep: list[str]
    int16: list[str]
    """Those of them for which 16 bits are enough."""


class PortStep(Record):
    """Something that `port` tried on the SDK."""

    name: str
    description: str
    sqnr: float | None
    kept: bool


class PortedPart(Record):
    """A part of a ported model."""

    file: str
    """In ONNX: what the host runs, or what the SDK was given."""
    runs_on: str
    """"device" or "host"."""
    artifact: str | None
    load_with: Any
    """The settings with which the SDK loads it."""


class DividedSamples(Record):
    """The samples that calibrated and steered a port, and those that judged it."""

    calibrating: list[str]
    judging: list[str]


class Port(Report):
    """The result of `port`."""

    artifact: str | None
    """The file that the SDK loads, within the folder of -o."""
    agreement: float | None
    task: Task | None
    sqnr: float
    needed_sqnr: float
    wide_share: float
    """Of the multiply-adds, those that are kept out of the narrow type."""
    held_out: bool
    """Whether the samples that judged it had no part in making it."""
    samples: DividedSamples
    backend: Backend
    plan: WideNodes
    steps: list[PortStep]
    parts: list[PortedPart]
    fallbacks: list[str]
    """The nodes that the SDK leaves to a CPU."""
    changed: Any
    """The inputs and outputs whose type or shape is another now."""
    checked: Coverage
    """How its nodes were judged."""
    findings: list[Finding]
    """The nodes that the SDK computes wrongly."""
    sign_offs: int
    """How many plans the judging samples have seen."""
    conversions: int
    resumed: int
    """Steps whose results came from a run that was stopped."""
    message: str
    """Why nothing could be measured, or where the aim was missed most."""


class KnownBackend(Record):
    """An SDK that assay can run."""

    name: str
    modes: list[str]
    simulator: bool
    tried: bool
    """Whether its driver has been run on the real SDK."""
    installed: bool
    version: str | None
    packages: list[str]
    install: str


class BackendList(Report):
    """The result of `backends`."""

    backends: list[KnownBackend]


class DeclaredTensor(Record):
    """What is known of a tensor without running the model."""

    name: str
    dtype: str | None
    shape: list[int | str] | None
    """A dynamic axis has its name, or "?"."""


class Hazard(Record):
    """Something that may stop a converter."""

    kind: str
    nodes: list[str]
    message: str
    advice: str


class InspectedNode(Record):
    """A node, with the shapes of its results."""

    name: str
    op_type: str
    inputs: list[str]
    outputs: list[DeclaredTensor]
    _KEYS: ClassVar = {"op_type": "operator"}


class Target(Record):
    """The limits that a model was held to."""

    name: str
    measured: bool
    """Whether they were measured on the SDK itself."""
    note: str


class Inspection(Report):
    """The result of `inspect`."""

    opsets: dict[str, int]
    inputs: list[DeclaredTensor]
    outputs: list[DeclaredTensor]
    operators: dict[str, int]
    """How many nodes of each type."""
    hazards: list[Hazard]
    quirks: dict[str, list[str]]
    """What each SDK alone refuses."""
    nodes: list[InspectedNode]
    target: Target | None
    next: str
    """A command that would help."""


class Extraction(Report):
    """The result of `extract`."""

    model: str
    nodes: int
    golden: str | None


class ProbeList(Report):
    """The result of `probe make`."""

    probes: list[str]


class Case(Record):
    """How one probe, or one folder of test data, came out."""

    name: str
    status: str
    detail: str
    """Of a probe."""
    message: str
    """Of test data."""


class SupportTable(Report):
    """The result of `probe judge` and `probe run`."""

    probes: list[Case]
    backend: str


class CheckedCases(Report):
    """The result of `check`."""

    cases: list[Case]
    passed_cases: int
    failed_cases: int
    _KEYS: ClassVar = {"passed_cases": "passed", "failed_cases": "failed"}


class Tradeoff(Record):
    """A variant's time and error, in a model or on an SDK."""

    variant: str
    seconds: float | None
    sqnr: float
    problem: str


class Variant(Tradeoff):
    """A variant of Resize or GridSample. One in a model has only the members of Tradeoff."""

    mode: str
    coordinates: str
    antialias: int
    padding: str
    align_corners: int
    dtype: str
    isa: str
    threads: int
    best_seconds: float
    median_seconds: float
    spread: float
    runs: int
    elements_per_second: float
    refined_share: float
    max_abs_difference: float
    backend: Tradeoff | None


class Benchmark(Report):
    """The result of `bench`. A model has the times and `nodes`, and an operator `shape` and
    `size`.
    """

    best_seconds: float
    median_seconds: float
    spread: float
    runs: int
    nodes: list[NodeTime]
    shape: list[int]
    size: list[int]
    variants: list[Variant]
    note: str
