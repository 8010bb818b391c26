// scripts/generate writes this file from include/assay/results.h.

constexpr Verdict LastOf(Verdict /*any*/) { return Verdict::kConverted; }
constexpr Slip LastOf(Slip /*any*/) { return Slip::kBatch; }
constexpr Mechanism LastOf(Mechanism /*any*/) { return Mechanism::kDrift; }
inline void ReadMembers(const Node& node, GoldenTensor& to) {
  ReadKey(node, "name", to.name);
  ReadKey(node, "role", to.role);
  ReadKey(node, "file", to.file);
  ReadKey(node, "dtype", to.dtype);
  ReadKey(node, "shape", to.shape);
  ReadKey(node, "sha256", to.sha256);
  ReadKey(node, "min", to.min);
  ReadKey(node, "max", to.max);
  ReadKey(node, "predicted", to.predicted);
}
inline void ReadMembers(const Node& node, UnpredictedNode& to) {
  ReadKey(node, "node", to.node);
  ReadKey(node, "operator", to.op_type);
  ReadKey(node, "reason", to.reason);
}
inline void ReadMembers(const Node& node, NodeTime& to) {
  ReadKey(node, "node", to.node);
  ReadKey(node, "operator", to.op_type);
  ReadKey(node, "seconds", to.seconds);
  ReadKey(node, "elements", to.elements);
  ReadKey(node, "double_double", to.double_double);
  ReadKey(node, "exact", to.exact);
  ReadKey(node, "assumed_ties", to.assumed_ties);
}
inline void ReadMembers(const Node& node, Goldens& to) {
  ReadMembers(node, static_cast<Report&>(to));
  ReadKey(node, "tensors", to.tensors);
  ReadKey(node, "samples", to.samples);
  ReadKey(node, "already_there", to.already_there);
  ReadKey(node, "not_predicted", to.not_predicted);
  ReadKey(node, "stats", to.stats);
  ReadKey(node, "next", to.next);
  ReadKey(node, "warnings", to.warnings);
}
inline void ReadMembers(const Node& node, Interval& to) {
  ReadKey(node, "low", to.low);
  ReadKey(node, "high", to.high);
}
inline void ReadMembers(const Node& node, Accuracy& to) {
  ReadKey(node, "golden", to.golden);
  ReadKey(node, "vendor", to.vendor);
  ReadKey(node, "samples", to.samples);
}
inline void ReadMembers(const Node& node, SampleAgreement& to) {
  ReadKey(node, "sample", to.sample);
  ReadKey(node, "agreement", to.agreement);
}
inline void ReadMembers(const Node& node, Task& to) {
  ReadKey(node, "name", to.name);
  ReadKey(node, "passed", to.passed);
  ReadKey(node, "agreement", to.agreement);
  ReadKey(node, "needed", to.needed);
  ReadKey(node, "interval", to.interval);
  ReadKey(node, "accuracy", to.accuracy);
  ReadKey(node, "near_ties", to.near_ties);
  ReadKey(node, "excused", to.excused);
  ReadKey(node, "outputs", to.outputs);
  ReadKey(node, "faults", to.faults);
  ReadKey(node, "spoilt", to.spoilt);
  ReadKey(node, "worst", to.worst);
  ReadKey(node, "output", to.output);
  ReadKey(node, "count", to.count);
  ReadKey(node, "changed", to.changed);
  ReadKey(node, "k", to.k);
  ReadKey(node, "top_k_agreement", to.top_k_agreement);
  ReadKey(node, "iou", to.iou);
  ReadKey(node, "mean_iou", to.mean_iou);
  ReadKey(node, "lost_classes", to.lost_classes);
  ReadKey(node, "objects", to.objects);
  ReadKey(node, "lost_objects", to.lost_objects);
  ReadKey(node, "golden_boxes", to.golden_boxes);
  ReadKey(node, "vendor_boxes", to.vendor_boxes);
  ReadKey(node, "matched", to.matched);
  ReadKey(node, "lost", to.lost);
  ReadKey(node, "gained", to.gained);
  ReadKey(node, "moved", to.moved);
  ReadKey(node, "crossed_min_score", to.crossed_min_score);
  ReadKey(node, "nearby_agreement", to.nearby_agreement);
  ReadKey(node, "largest_score_change", to.largest_score_change);
  ReadKey(node, "read_as", to.read_as);
  ReadKey(node, "vectors", to.vectors);
  ReadKey(node, "lowest_cosine", to.lowest_cosine);
  ReadKey(node, "largest_length_change", to.largest_length_change);
  ReadKey(node, "lowest", to.lowest);
}
inline void ReadMembers(const Node& node, WorstElement& to) {
  ReadKey(node, "index", to.index);
  ReadKey(node, "golden", to.golden);
  ReadKey(node, "vendor", to.vendor);
}
inline void ReadMembers(const Node& node, TopK& to) {
  ReadKey(node, "k", to.k);
  ReadKey(node, "top_1_agreement", to.top_1_agreement);
  ReadKey(node, "top_k_agreement", to.top_k_agreement);
}
inline void ReadMembers(const Node& node, ComparedTensor& to) {
  ReadKey(node, "name", to.name);
  ReadKey(node, "role", to.role);
  ReadKey(node, "dtype", to.dtype);
  ReadKey(node, "shape", to.shape);
  ReadKey(node, "status", to.status);
  ReadKey(node, "sample", to.sample);
  ReadKey(node, "source", to.source);
  ReadKey(node, "vendor_name", to.vendor_name);
  ReadKey(node, "inferences", to.inferences);
  ReadKey(node, "message", to.message);
  ReadKey(node, "identical", to.identical);
  ReadKey(node, "tolerance", to.tolerance);
  ReadKey(node, "count", to.count);
  ReadKey(node, "mismatches", to.mismatches);
  ReadKey(node, "nan_mismatches", to.nan_mismatches);
  ReadKey(node, "inf_mismatches", to.inf_mismatches);
  ReadKey(node, "max_abs_error", to.max_abs_error);
  ReadKey(node, "mean_abs_error", to.mean_abs_error);
  ReadKey(node, "max_rel_error", to.max_rel_error);
  ReadKey(node, "mean_rel_error", to.mean_rel_error);
  ReadKey(node, "max_ulps", to.max_ulps);
  ReadKey(node, "cosine", to.cosine);
  ReadKey(node, "sqnr", to.sqnr);
  ReadKey(node, "rms", to.rms);
  ReadKey(node, "worst", to.worst);
  ReadKey(node, "top_k", to.top_k);
}
inline void ReadMembers(const Node& node, DatasetOutput& to) {
  ReadKey(node, "name", to.name);
  ReadKey(node, "measure", to.measure);
  ReadKey(node, "median", to.median);
  ReadKey(node, "worst", to.worst);
  ReadKey(node, "worst_sample", to.worst_sample);
  ReadKey(node, "passed_share", to.passed_share);
  ReadKey(node, "by_sample", to.by_sample);
}
inline void ReadMembers(const Node& node, SamplePair& to) {
  ReadKey(node, "source", to.source);
  ReadKey(node, "result", to.result);
}
inline void ReadMembers(const Node& node, DatasetSummary& to) {
  ReadKey(node, "samples", to.samples);
  ReadKey(node, "outputs", to.outputs);
  ReadKey(node, "worst_samples", to.worst_samples);
  ReadKey(node, "stream", to.stream);
  ReadKey(node, "paired_by", to.paired_by);
  ReadKey(node, "pairs", to.pairs);
  ReadKey(node, "missing", to.missing);
  ReadKey(node, "strays", to.strays);
}
inline void ReadMembers(const Node& node, FileComparison& to) {
  ReadMembers(node, static_cast<Report&>(to));
  ReadKey(node, "summary", to.summary);
  ReadKey(node, "first_failure", to.first_failure);
  ReadKey(node, "tensors", to.tensors);
  ReadKey(node, "unpaired_vendor_tensors", to.unpaired_vendor_tensors);
  ReadKey(node, "proposed_name_map", to.proposed_name_map);
  ReadKey(node, "dataset", to.dataset);
  ReadKey(node, "task", to.task);
  ReadKey(node, "suggested_task", to.suggested_task);
}
inline void ReadMembers(const Node& node, Finding& to) {
  ReadKey(node, "verdict", to.verdict);
  ReadKey(node, "node", to.node);
  ReadKey(node, "operator", to.op_type);
  ReadKey(node, "tensor", to.tensor);
  ReadKey(node, "description", to.description);
  ReadKey(node, "cause", to.cause);
  ReadKey(node, "set", to.set);
  ReadKey(node, "confirmed", to.confirmed);
  ReadKey(node, "fault", to.fault);
  ReadKey(node, "error_before", to.error_before);
  ReadKey(node, "error_after", to.error_after);
  ReadKey(node, "slip", to.slip);
  ReadKey(node, "mechanism", to.mechanism);
  ReadKey(node, "message", to.message);
  ReadKey(node, "dump_next", to.dump_next);
}
inline void ReadMembers(const Node& node, Output& to) {
  ReadKey(node, "name", to.name);
  ReadKey(node, "sqnr", to.sqnr);
  ReadKey(node, "worst_part", to.worst_part);
  ReadKey(node, "worst_part_sqnr", to.worst_part_sqnr);
  ReadKey(node, "not_finite", to.not_finite);
}
inline void ReadMembers(const Node& node, Coverage& to) {
  ReadKey(node, "alone", to.alone);
  ReadKey(node, "in_stretches", to.in_stretches);
  ReadKey(node, "nodes", to.nodes);
}
inline void ReadMembers(const Node& node, BitMatch& to) {
  ReadKey(node, "matches", to.matches);
  ReadKey(node, "first_difference", to.first_difference);
  ReadKey(node, "text", to.text);
}
inline void ReadMembers(const Node& node, SampleQuality& to) {
  ReadKey(node, "source", to.source);
  ReadKey(node, "sqnr", to.sqnr);
  ReadKey(node, "step_sqnr", to.step_sqnr);
}
inline void ReadMembers(const Node& node, Onset& to) {
  ReadKey(node, "frame", to.frame);
  ReadKey(node, "cause", to.cause);
}
inline void ReadMembers(const Node& node, Diagnosis& to) {
  ReadMembers(node, static_cast<Report&>(to));
  ReadKey(node, "verdict", to.verdict);
  ReadKey(node, "summary", to.summary);
  ReadKey(node, "findings", to.findings);
  ReadKey(node, "outputs", to.outputs);
  ReadKey(node, "usable", to.usable);
  ReadKey(node, "needed_sqnr", to.needed_sqnr);
  ReadKey(node, "precision", to.precision);
  ReadKey(node, "arithmetic", to.arithmetic);
  ReadKey(node, "bits", to.bits);
  ReadKey(node, "task", to.task);
  ReadKey(node, "checked", to.checked);
  ReadKey(node, "could_hide", to.could_hide);
  ReadKey(node, "tensors_compared", to.tensors_compared);
  ReadKey(node, "stretches", to.stretches);
  ReadKey(node, "guesses_tried", to.guesses_tried);
  ReadKey(node, "guesses_skipped", to.guesses_skipped);
  ReadKey(node, "budget_seconds", to.budget_seconds);
  ReadKey(node, "samples", to.samples);
  ReadKey(node, "sample", to.sample);
  ReadKey(node, "stream", to.stream);
  ReadKey(node, "next", to.next);
}
inline void ReadMembers(const Node& node, Backend& to) {
  ReadKey(node, "name", to.name);
  ReadKey(node, "version", to.version);
  ReadKey(node, "mode", to.mode);
  ReadKey(node, "options", to.options);
  ReadKey(node, "simulator", to.simulator);
  ReadKey(node, "runs", to.runs);
}
inline void ReadMembers(const Node& node, Calibration& to) {
  ReadKey(node, "calibrating", to.calibrating);
  ReadKey(node, "judging", to.judging);
  ReadKey(node, "held_out", to.held_out);
}
inline void ReadMembers(const Node& node, FollowedPlan& to) {
  ReadKey(node, "confirmed", to.confirmed);
  ReadKey(node, "settings", to.settings);
}
inline void ReadMembers(const Node& node, ModelVerification& to) {
  ReadMembers(node, static_cast<Diagnosis&>(to));
  ReadKey(node, "backend", to.backend);
  ReadKey(node, "calibration", to.calibration);
  ReadKey(node, "plan", to.plan);
  ReadKey(node, "ran", to.ran);
  ReadKey(node, "fallbacks", to.fallbacks);
  ReadKey(node, "remarks", to.remarks);
  ReadKey(node, "message", to.message);
  ReadKey(node, "artifact", to.artifact);
}
inline void ReadMembers(const Node& node, VerifiedPart& to) {
  ReadKey(node, "file", to.file);
  ReadKey(node, "runs_on", to.runs_on);
  ReadKey(node, "verify", to.verify);
}
inline void ReadMembers(const Node& node, Verification& to) {
  ReadMembers(node, static_cast<ModelVerification&>(to));
  ReadKey(node, "parts", to.parts);
}
inline void ReadMembers(const Node& node, Reduction& to) {
  ReadMembers(node, static_cast<ModelVerification&>(to));
  ReadKey(node, "model", to.model);
  ReadKey(node, "golden", to.golden);
  ReadKey(node, "nodes_before", to.nodes_before);
  ReadKey(node, "nodes", to.nodes);
  ReadKey(node, "text", to.bug_report);
  ReadKey(node, "unscrubbed", to.unscrubbed);
}
inline void ReadMembers(const Node& node, Cost& to) {
  ReadKey(node, "nodes", to.nodes);
  ReadKey(node, "operations", to.operations);
  ReadKey(node, "weight_bytes", to.weight_bytes);
}
inline void ReadMembers(const Node& node, Obstacle& to) {
  ReadKey(node, "node", to.node);
  ReadKey(node, "op_type", to.op_type);
  ReadKey(node, "reason", to.reason);
}
inline void ReadMembers(const Node& node, RewrittenNode& to) {
  ReadKey(node, "node", to.node);
  ReadKey(node, "op_type", to.op_type);
  ReadKey(node, "rules", to.rules);
  ReadKey(node, "fidelity", to.fidelity);
  ReadKey(node, "assumes_finite", to.assumes_finite);
  ReadKey(node, "distance", to.distance);
  ReadKey(node, "made_of", to.made_of);
  ReadKey(node, "before", to.before);
  ReadKey(node, "after", to.after);
}
inline void ReadMembers(const Node& node, OutputDistance& to) {
  ReadKey(node, "name", to.name);
  ReadKey(node, "distance", to.distance);
}
inline void ReadMembers(const Node& node, Reshaped& to) {
  ReadKey(node, "name", to.name);
  ReadKey(node, "before", to.before);
  ReadKey(node, "after", to.after);
}
inline void ReadMembers(const Node& node, Retyped& to) {
  ReadKey(node, "name", to.name);
  ReadKey(node, "before", to.before);
  ReadKey(node, "after", to.after);
}
inline void ReadMembers(const Node& node, SplitPart& to) {
  ReadKey(node, "file", to.file);
  ReadKey(node, "runs_on", to.runs_on);
  ReadKey(node, "nodes", to.nodes);
  ReadKey(node, "share", to.share);
}
inline void ReadMembers(const Node& node, Rewriting& to) {
  ReadMembers(node, static_cast<Report&>(to));
  ReadKey(node, "model", to.model);
  ReadKey(node, "obstacles", to.obstacles);
  ReadKey(node, "opset", to.opset);
  ReadKey(node, "before", to.before);
  ReadKey(node, "after", to.after);
  ReadKey(node, "nodes", to.nodes);
  ReadKey(node, "outputs", to.outputs);
  ReadKey(node, "checked_on", to.checked_on);
  ReadKey(node, "reshaped", to.reshaped);
  ReadKey(node, "retyped", to.retyped);
  ReadKey(node, "parts", to.parts);
  ReadKey(node, "on_host", to.on_host);
  ReadKey(node, "verify", to.verify);
  ReadKey(node, "rounds", to.rounds);
  ReadKey(node, "conversions", to.conversions);
  ReadKey(node, "faults", to.faults);
  ReadKey(node, "notes", to.notes);
  ReadKey(node, "next", to.next);
}
inline void ReadMembers(const Node& node, RankedNode& to) {
  ReadKey(node, "node", to.node);
  ReadKey(node, "operator", to.op_type);
  ReadKey(node, "sqnr", to.sqnr);
}
inline void ReadMembers(const Node& node, Plan& to) {
  ReadMembers(node, static_cast<Report&>(to));
  ReadKey(node, "keep", to.keep);
  ReadKey(node, "int16", to.int16);
  ReadKey(node, "wide_share", to.wide_share);
  ReadKey(node, "mode", to.mode);
  ReadKey(node, "sqnr_before", to.sqnr_before);
  ReadKey(node, "sqnr_after", to.sqnr_after);
  ReadKey(node, "needed_sqnr", to.needed_sqnr);
  ReadKey(node, "samples", to.samples);
  ReadKey(node, "ranking", to.ranking);
  ReadKey(node, "tools", to.tools);
  ReadKey(node, "model", to.model);
  ReadKey(node, "backend", to.backend);
  ReadKey(node, "sqnr", to.sqnr);
  ReadKey(node, "agreement", to.agreement);
  ReadKey(node, "task", to.task);
}
inline void ReadMembers(const Node& node, WideNodes& to) {
  ReadKey(node, "keep", to.keep);
  ReadKey(node, "int16", to.int16);
}
inline void ReadMembers(const Node& node, PortStep& to) {
  ReadKey(node, "name", to.name);
  ReadKey(node, "description", to.description);
  ReadKey(node, "sqnr", to.sqnr);
  ReadKey(node, "kept", to.kept);
}
inline void ReadMembers(const Node& node, PortedPart& to) {
  ReadKey(node, "file", to.file);
  ReadKey(node, "runs_on", to.runs_on);
  ReadKey(node, "artifact", to.artifact);
  ReadKey(node, "load_with", to.load_with);
}
inline void ReadMembers(const Node& node, DividedSamples& to) {
  ReadKey(node, "calibrating", to.calibrating);
  ReadKey(node, "judging", to.judging);
}
inline void ReadMembers(const Node& node, Port& to) {
  ReadMembers(node, static_cast<Report&>(to));
  ReadKey(node, "artifact", to.artifact);
  ReadKey(node, "agreement", to.agreement);
  ReadKey(node, "task", to.task);
  ReadKey(node, "sqnr", to.sqnr);
  ReadKey(node, "needed_sqnr", to.needed_sqnr);
  ReadKey(node, "wide_share", to.wide_share);
  ReadKey(node, "held_out", to.held_out);
  ReadKey(node, "samples", to.samples);
  ReadKey(node, "backend", to.backend);
  ReadKey(node, "plan", to.plan);
  ReadKey(node, "steps", to.steps);
  ReadKey(node, "parts", to.parts);
  ReadKey(node, "fallbacks", to.fallbacks);
  ReadKey(node, "changed", to.changed);
  ReadKey(node, "checked", to.checked);
  ReadKey(node, "findings", to.findings);
  ReadKey(node, "sign_offs", to.sign_offs);
  ReadKey(node, "conversions", to.conversions);
  ReadKey(node, "resumed", to.resumed);
  ReadKey(node, "message", to.message);
}
inline void ReadMembers(const Node& node, KnownBackend& to) {
  ReadKey(node, "name", to.name);
  ReadKey(node, "modes", to.modes);
  ReadKey(node, "simulator", to.simulator);
  ReadKey(node, "tried", to.tried);
  ReadKey(node, "installed", to.installed);
  ReadKey(node, "version", to.version);
  ReadKey(node, "packages", to.packages);
  ReadKey(node, "install", to.install);
}
inline void ReadMembers(const Node& node, BackendList& to) {
  ReadMembers(node, static_cast<Report&>(to));
  ReadKey(node, "backends", to.backends);
}
inline void ReadMembers(const Node& node, DeclaredTensor& to) {
  ReadKey(node, "name", to.name);
  ReadKey(node, "dtype", to.dtype);
  ReadKey(node, "shape", to.shape);
}
inline void ReadMembers(const Node& node, Hazard& to) {
  ReadKey(node, "kind", to.kind);
  ReadKey(node, "nodes", to.nodes);
  ReadKey(node, "message", to.message);
  ReadKey(node, "advice", to.advice);
}
inline void ReadMembers(const Node& node, InspectedNode& to) {
  ReadKey(node, "name", to.name);
  ReadKey(node, "operator", to.op_type);
  ReadKey(node, "inputs", to.inputs);
  ReadKey(node, "outputs", to.outputs);
}
inline void ReadMembers(const Node& node, Target& to) {
  ReadKey(node, "name", to.name);
  ReadKey(node, "measured", to.measured);
  ReadKey(node, "note", to.note);
}
inline void ReadMembers(const Node& node, Inspection& to) {
  ReadMembers(node, static_cast<Report&>(to));
  ReadKey(node, "opsets", to.opsets);
  ReadKey(node, "inputs", to.inputs);
  ReadKey(node, "outputs", to.outputs);
  ReadKey(node, "operators", to.operators);
  ReadKey(node, "hazards", to.hazards);
  ReadKey(node, "quirks", to.quirks);
  ReadKey(node, "nodes", to.nodes);
  ReadKey(node, "target", to.target);
  ReadKey(node, "next", to.next);
}
inline void ReadMembers(const Node& node, Extraction& to) {
  ReadMembers(node, static_cast<Report&>(to));
  ReadKey(node, "model", to.model);
  ReadKey(node, "nodes", to.nodes);
  ReadKey(node, "golden", to.golden);
}
inline void ReadMembers(const Node& node, ProbeList& to) {
  ReadMembers(node, static_cast<Report&>(to));
  ReadKey(node, "probes", to.probes);
}
inline void ReadMembers(const Node& node, Case& to) {
  ReadKey(node, "name", to.name);
  ReadKey(node, "status", to.status);
  ReadKey(node, "detail", to.detail);
  ReadKey(node, "message", to.message);
}
inline void ReadMembers(const Node& node, SupportTable& to) {
  ReadMembers(node, static_cast<Report&>(to));
  ReadKey(node, "probes", to.probes);
  ReadKey(node, "backend", to.backend);
}
inline void ReadMembers(const Node& node, CheckedCases& to) {
  ReadMembers(node, static_cast<Report&>(to));
  ReadKey(node, "cases", to.cases);
  ReadKey(node, "passed", to.passed_cases);
  ReadKey(node, "failed", to.failed_cases);
}
inline void ReadMembers(const Node& node, Tradeoff& to) {
  ReadKey(node, "variant", to.variant);
  ReadKey(node, "seconds", to.seconds);
  ReadKey(node, "sqnr", to.sqnr);
  ReadKey(node, "problem", to.problem);
}
inline void ReadMembers(const Node& node, Variant& to) {
  ReadMembers(node, static_cast<Tradeoff&>(to));
  ReadKey(node, "mode", to.mode);
  ReadKey(node, "coordinates", to.coordinates);
  ReadKey(node, "antialias", to.antialias);
  ReadKey(node, "padding", to.padding);
  ReadKey(node, "align_corners", to.align_corners);
  ReadKey(node, "dtype", to.dtype);
  ReadKey(node, "isa", to.isa);
  ReadKey(node, "threads", to.threads);
  ReadKey(node, "best_seconds", to.best_seconds);
  ReadKey(node, "median_seconds", to.median_seconds);
  ReadKey(node, "spread", to.spread);
  ReadKey(node, "runs", to.runs);
  ReadKey(node, "elements_per_second", to.elements_per_second);
  ReadKey(node, "refined_share", to.refined_share);
  ReadKey(node, "max_abs_difference", to.max_abs_difference);
  ReadKey(node, "backend", to.backend);
}
inline void ReadMembers(const Node& node, Benchmark& to) {
  ReadMembers(node, static_cast<Report&>(to));
  ReadKey(node, "best_seconds", to.best_seconds);
  ReadKey(node, "median_seconds", to.median_seconds);
  ReadKey(node, "spread", to.spread);
  ReadKey(node, "runs", to.runs);
  ReadKey(node, "nodes", to.nodes);
  ReadKey(node, "shape", to.shape);
  ReadKey(node, "size", to.size);
  ReadKey(node, "variants", to.variants);
  ReadKey(node, "note", to.note);
}
