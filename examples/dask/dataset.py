"""Makes goldens for a data set on a Dask cluster, and checks one against this machine's."""

from pathlib import Path

from dask.distributed import Client

import assay

MODEL = Path(__file__).parent.parent / "demo" / "model.onnxtxt"


def golden_hash(sample: int, executor: assay.Executor) -> str:
    image = assay.random_input("float32", (1, 2, 24, 32), seed=sample, name="image")
    return assay.sha256(executor.run(None, {"image": image})[0])


def main() -> None:
    executor = assay.Executor(MODEL, threads=1)
    # For a real cluster, give Client its scheduler's address.
    with Client(n_workers=2, threads_per_worker=1, dashboard_address=None) as client:  # type: ignore[no-untyped-call]
        hashes = client.gather(client.map(golden_hash, range(16), executor=executor))
    assert hashes[1] == golden_hash(1, executor)
    print("\n".join(hashes))


if __name__ == "__main__":
    main()
