"""ONNX Runtime. The option `provider` names an execution provider, which gets the other options."""

from typing import Any

import ort_sessions
from narrowing import in_float16
from protocol import Job, Model, Unusable, has_vnni, main


def float32_tensors(model: Any) -> list[str]:
    """ONNX Runtime also knows the results of its own operators."""
    import onnx
    import onnxruntime

    if all(node.domain in ("", "ai.onnx") for node in model.graph.node):
        return []
    copy = onnx.ModelProto.FromString(model.SerializeToString())
    names = {name for node in copy.graph.node for name in node.output}
    names -= {"", *(output.name for output in copy.graph.output)}
    copy.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    options = ort_sessions.session_options()
    session = onnxruntime.InferenceSession(copy.SerializeToString(), options, [ort_sessions.CPU])
    return [output.name for output in session.get_outputs() if output.type == "tensor(float)"]


def halved(job: Job, is_cpu: bool) -> str:
    import onnx

    model = onnx.load(job.static_model())
    # The CPU provider would run a float16 model in float32 throughout, and so hide an overflow.
    model = in_float16(model, job.keep, stores_only=is_cpu, floats=float32_tensors(model))
    onnx.save(model, path := str(job.folder / "float16.onnx"))
    job.confirm_plan([], {"node_block_list": job.keep})
    return path


def convert(job: Job) -> Model:
    import onnxruntime

    provider = job.option("provider", ort_sessions.CPU)
    if provider not in onnxruntime.get_available_providers():
        raise Unusable(f"{provider} is not among {onnxruntime.get_available_providers()}")
    options = ort_sessions.session_options()
    is_cpu = provider == ort_sessions.CPU
    path = ort_sessions.quantized(job) if job.must_quantize else job.model
    if job.mode == "float16":
        path = halved(job, is_cpu)
    elif is_cpu and has_vnni() is not None:
        job.report["arithmetic"] = "onnxruntime" if has_vnni() else "onnxruntime-no-vnni"
    if path == job.model:
        job.hand_back_model()
    else:
        job.hand_back(path, "model.onnx")
    providers = [(provider, {} if is_cpu else job.other_options())]
    session = onnxruntime.InferenceSession(path, options, providers, enable_fallback=False)
    if not is_cpu:
        taken = session.get_provider_options().get(provider, {})
        # Not every provider tells which options it has.
        if taken and (unknown := [name for name in providers[0][1] if name not in taken]):
            raise Unusable(f"{provider} does not report the option {', '.join(unknown)} as its own")
        ort_sessions.note_fallbacks(job, session)
    return ort_sessions.as_model(session)


def version() -> str:
    import onnxruntime

    return f"onnxruntime {onnxruntime.__version__}"


if __name__ == "__main__":
    main(version, convert, "onnxruntime onnx", "onnxruntime.quantization")
