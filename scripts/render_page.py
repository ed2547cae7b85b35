from pathlib import Path

from expect_recourse.io.atomic import atomic_path
from expect_recourse.paper.workflow.job import log_to
from markdown_it import MarkdownIt

HEAD = """<!doctype html><html lang="en"><meta charset="utf-8"><title>expect-recourse</title><style>
body { font: 15px/1.5 system-ui, sans-serif; max-width: 72em; margin: 1em auto; padding: 0 1em; }
table { border-collapse: collapse; margin: 1em 0; font-variant-numeric: tabular-nums; }
th, td { border-bottom: 1px solid #ccc; padding: 0.25em 0.7em; text-align: left; }
td strong { color: #b3261e; white-space: nowrap; }
</style>
"""

log_to(snakemake.log[0])
markdown = Path(snakemake.input.page).read_text(encoding="utf-8")
with atomic_path(snakemake.output[0]) as scratch:
    body = MarkdownIt("commonmark", {"html": False}).enable("table").render(markdown)
    scratch.write_text(HEAD + body, encoding="utf-8")
