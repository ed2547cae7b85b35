"""The method `learned`, with and without its correction, beside the search of `certified`."""

import pandas as pd
import seaborn as sns
from matplotlib.container import BarContainer
from matplotlib.figure import Figure

from expect_recourse.paper.figures.style import colour, panels, shared_legend
from expect_recourse.paper.tables.labels import label

_SEARCHES = {
    "certified": ("certified's search", colour("certified")),
    "uncorrected": ("Theorem 1 alone", "#AAAAAA"),
    "learned": ("with the learned correction", colour("learned")),
}
_MEASURES = {
    "microseconds_per_row": ("Microseconds per row", "{:.1f}"),
    "cost_ratio": ("Cost over certified's", "{:.2f}"),
    "within_target": ("Share within $r + 0.01$", "{:.2f}"),
}


def draw(table: pd.DataFrame) -> Figure:
    figure, axes = panels(1, len(_MEASURES), 2.0, sharey=True)
    table = table.assign(
        cell=list(map(label, table["dataset"], table["model"])),
        search=table["search"].map(lambda search: _SEARCHES[search][0]),
    )
    for panel, (measure, (title, form)) in zip(axes[0], _MEASURES.items(), strict=True):
        palette = dict(_SEARCHES.values())
        sns.barplot(
            table, x=measure, y="cell", hue="search", palette=palette, saturation=1, ax=panel
        )
        for bars in panel.containers:
            if isinstance(bars, BarContainer):
                panel.bar_label(bars, fmt=form, padding=2, fontsize="small")
        panel.get_legend().remove()
        panel.set(xlabel=title, ylabel="", xlim=(0, 1.25 * table[measure].max()))
    shared_legend(figure)
    return figure
