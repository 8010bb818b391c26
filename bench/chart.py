"""Draws the manual's chart from the files of `scripts/race --json`: chart.py OUT.svg FILE..."""

import json
import sys
from pathlib import Path

from matplotlib import pyplot

COLOURS = ("#9db7d5", "#27496d")


def main(output: str, *files: str) -> None:
    pyplot.rcParams["svg.fonttype"] = "none"
    figure, axes = pyplot.subplots(figsize=(9, 7), layout="constrained")
    for index, file in enumerate(files):
        rows = json.loads(Path(file).read_text())
        places = [i + 0.4 * index - 0.2 for i in range(len(rows))]
        speeds = [row["speed"] - 1 for row in rows]
        label = Path(file).stem.replace("_", " ")
        axes.barh(places, speeds, 0.38, left=1, color=COLOURS[index], label=label)
        axes.set_yticks(
            range(len(rows)), [f"{row['family']}: {row['case']}" for row in rows], fontsize=8
        )
    axes.set_xscale("log", base=2)
    ticks = [0.25, 0.5, 1, 2, 4, 8, 16]
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.axvline(1, color="black", linewidth=0.8)
    axes.invert_yaxis()
    axes.set_xlabel("Speed of assay over the faster of ONNX Runtime and PyTorch")
    axes.legend(loc="lower right")
    figure.savefig(output, metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main(*sys.argv[1:])
