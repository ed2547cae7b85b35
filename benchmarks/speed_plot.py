"""Draw the benchmarks' results."""

import argparse
from pathlib import Path

import pandas as pd

from expect_recourse.paper.figures import style

_METHODS = {
    "ReLax VanillaCF": {"color": "#666666", "marker": "*", "linestyle": "--"},
    "wachter": style.look("wachter"),
    "expect": style.look("expect"),
    "learned, no certificate": style.look("learned"),
    "certified": style.look("certified"),
}
_TOOLS = {
    "many": {"color": style.colour("certified"), "marker": "o", "label": "advise", "zorder": 3},
    "release": {"color": "#BBBBBB", "marker": "s", "label": "advise in 0.1.0"},
    "dice": {"color": "#666666", "marker": "v", "label": "dice-ml random"},
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("out", type=Path)
    options = parser.parse_args()
    figure, ((left, *others),) = style.panels(1, 3, 2.7)

    methods = pd.read_csv(options.results / "methods.csv").query("case == 'adult'")
    for name, look in _METHODS.items():
        rows = methods[methods["method"] == name]
        left.loglog(rows["rows"], rows["us_per_row"], **look | {"label": name})
    left.set(title="Adult's network", xlabel="Rows", ylabel="Microseconds per row")

    advice = pd.read_csv(options.results / "advice.csv")
    for axes, (dataset, title) in zip(others, (("adult", "Adult"), ("gmc", "GMC")), strict=True):
        times = advice[advice["dataset"] == dataset].set_index("model")[list(_TOOLS)]
        axes.hlines(times.index, times.min(axis=1), times.max(axis=1), color=style.REFUSED)
        for name, look in _TOOLS.items():
            axes.semilogx(times[name], times.index, linestyle="", **look)
        axes.invert_yaxis()
        axes.margins(x=0.1, y=0.08)
        axes.xaxis.set_major_formatter("{x:g}")
        axes.set(title=f"Advice on {title}", xlabel="ms per applicant")
    style.shared_legend(figure, columns=4)
    style.save(figure, [options.out])
