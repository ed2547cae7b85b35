"""What each command does with its options. Each returns the line to print."""

import warnings
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow
import typer

import expect_recourse as er
from expect_recourse.io.atomic import atomic_path
from expect_recourse.io.sizes import MOST_BYTES
from expect_recourse.io.spelling import Vocabulary, plain
from expect_recourse.io.tables import read_table
from expect_recourse.io.writing import check_room, check_writable, write_table
from expect_recourse.user.readers.base import FileOptions
from expect_recourse.user.readers.files import load_model
from expect_recourse.user.schema.draft import draft_rules

_INPUTS = ("model", "applicants", "targets", "rules", "reference", "learned")
_SETTINGS = (
    *("max_invalidation", "favourable", "output", "max_changes", "confidence", "norm"),
    *("seed", "device", "budget", "alternatives", "draws"),
)


def init(options: SimpleNamespace) -> str:
    if options.out.exists():
        raise ValueError(f"{options.out} exists already. Choose another name with --out.")
    rules = draft_rules(_read(options.table, options), options.actionable or ())
    with atomic_path(options.out) as scratch:
        scratch.write_text(rules, encoding="utf-8")
    return f"Wrote {options.out}. Edit it to say which columns may change."


def advise(options: SimpleNamespace) -> str:
    _check_outputs(options)
    applicants = _people(options.applicants, options)
    check_writable(options.out, applicants, 1 + options.alternatives)
    group = _group(applicants, options)
    model, retrained, features, _ = _models_and_rules(options)
    method = er.Learned.load(options.learned) if options.learned else "certified"
    advice = er.advise(
        model, applicants, features, method=method, retrained=retrained, **_settings(options)
    )
    write_table(_plans_table(advice), options.out, options.decimal or ".")
    if options.html:
        advice.to_html(options.html, group=group)
    counts = advice.summary["status"].value_counts()
    tally = [f"{count:,} {status}" for status, count in counts.items()]
    if "invalid_input" in counts:
        row = int((advice.summary["status"] == "invalid_input").argmax())
        tally.append(f"the first invalid is row {row + 1}: {advice.summary['reason'].iloc[row]}")
    if retrained and advice.summary["survival"].notna().any():
        tally.append(f"held-out refits approve {advice.summary['survival'].mean():.1%} of plans")
    wrote = f"Wrote {options.out} for {len(applicants):,} applicants: {', '.join(tally)}."
    return f"{wrote}\n{advice.reading}"


def _plans_table(advice: "er.Advice") -> pd.DataFrame:
    """With further plans, each person's are numbered and follow one another."""
    if not advice.alternatives:
        return _beside(advice.targets, advice.to_frame())
    tables, positions = [], []
    for number, plans in enumerate((advice, *advice.alternatives)):
        results = plans.to_frame()
        results.insert(0, "plan", number + 1)
        shown = (plans.summary["status"] == "found").to_numpy() | (number == 0)
        tables.append(_beside(plans.targets, results)[shown])
        positions.append(np.flatnonzero(shown))
    return pd.concat(tables).iloc[np.argsort(np.concatenate(positions), kind="stable")]


def audit(options: SimpleNamespace) -> str:
    from expect_recourse.user.auditing import owners_of
    from expect_recourse.user.report.page import write_audit_page

    _check_outputs(options)
    applicants, targets = (_people(p, options) for p in (options.applicants, options.targets))
    if options.id_column is None and len(targets) != len(applicants):
        raise ValueError(
            f"There are {len(applicants):,} applicants and {len(targets):,} targets. "
            "Name the column that tells whose target each is with --id."
        )
    check_writable(options.out, targets)
    group = _group(applicants, options)
    model, retrained, features, _ = _models_and_rules(options)
    results = er.audit(
        model, applicants, targets, features, retrained=retrained, **_settings(options)
    )
    write_table(_beside(targets, results), options.out, options.decimal or ".")
    if options.html:
        write_audit_page(
            results, applicants.iloc[owners_of(targets, applicants)], options.html, group
        )
    advised = results[results["cost"] > 0]
    tally = {
        "could not be scored": results["cost"].isna().sum(),
        "change nothing": (results["cost"] == 0).sum(),
    }
    parts = [f"{count:,} {words}" for words, count in tally.items() if count]
    if len(advised):
        parts.append(
            f"of {len(advised):,} plans, {advised['valid'].sum():,} are approved and "
            f"{advised['violations'].sum():,} break a rule; on average "
            f"{advised['invalidation'].mean():.1%} of noisy attempts fail"
        )
        if retrained:
            parts.append(f"{advised['survival'].mean():.1%} survive retraining")
    return (
        "; ".join([f"Wrote {options.out} for {len(results):,} targets", *parts])
        + ".\n"
        + results.attrs["reading"]
    )


def learn(options: SimpleNamespace) -> str:
    _check_outputs(options)
    model, _, features, reference = _models_and_rules(options)
    er.learn(model, reference, features, **_settings(options)).save(options.out)
    return f"Wrote {options.out}. Pass it to advise with --learned."


def _settings(options: SimpleNamespace) -> dict[str, Any]:
    settings = {name: value for name, value in vars(options).items() if name in _SETTINGS}
    if "quiet" in vars(options):
        settings["progress"] = not options.quiet
    approve = options.approve and tuple(map(_cut_off, options.approve))
    return settings | {"threshold": _cut_off(options.threshold), "approve": approve}


def _cut_off(text: str | None) -> float | str | None:
    """A number, nothing, or the name of the column that has each person's own."""
    if text is None or plain(text) == "none":
        return None
    try:
        return float(text)
    except ValueError:
        return text


def _check_outputs(options: SimpleNamespace) -> None:
    given = vars(options)
    taken = {name: given[name] for name in _INPUTS if given.get(name)}
    taken |= {f"retrained model's ({path})": path for path in _refit_files(options)}
    for flag in filter(given.get, ("out", "html")):
        output = given[flag]
        for name, path in taken.items():
            is_link = output.exists() and path.exists() and output.samefile(path)
            if is_link or output.resolve() == path.resolve():
                raise ValueError(f"--{flag} {output} would overwrite the {name} file.")
        check_room(output)
        taken[f"--{flag}"] = output


def _read(path: Path, options: SimpleNamespace) -> pd.DataFrame:
    if path.stat().st_size > MOST_BYTES:
        raise ValueError(f"{path} is larger than the limit of 1 GiB. Split it into several files.")
    # With a pool of its own, Arrow and numpy cannot use the room that the other has freed.
    pyarrow.set_memory_pool(pyarrow.system_memory_pool())
    reading = {name: getattr(options, name) for name in ("decimal", "encoding", "sheet")}
    with warnings.catch_warnings(record=True) as notes:
        warnings.simplefilter("always", UserWarning)
        table = read_table(path, as_typed=True, **reading)
    for note in notes:
        if note.category is UserWarning:
            typer.echo(f"{path}: {note.message}", err=True)
    return table


def _people(path: Path, options: SimpleNamespace) -> pd.DataFrame:
    """The table, labelled by its ID column or else by row numbers from 1."""
    table = _read(path, options)
    if any(table.index.names):  # Parquet keeps a named index apart from the columns
        table = table.reset_index()
    if options.id_column is None:
        return table.set_axis(pd.RangeIndex(1, len(table) + 1, name="row"))
    name = Vocabulary(table.columns).require(options.id_column, f"--id: {path} has no column")
    return table.set_axis(table[name].map(_label).to_numpy())


def _label(cell: object) -> str:
    """The same for an ID that is text in one file and a number in another."""
    return cell.strip() if isinstance(cell, str) else plain(cell)


def _group(applicants: pd.DataFrame, options: SimpleNamespace) -> Any:
    if options.group is None:
        return None
    if options.html is None:
        raise ValueError("--group compares people on the page, so it needs --html.")
    return Vocabulary(applicants.columns).require(options.group, "--group: there is no column")


def _refit_files(options: SimpleNamespace) -> list[Path]:
    files = []
    for path in getattr(options, "retrained", None) or ():
        found = sorted(path.glob("[!.]*")) if path.is_dir() else [path]
        if not found:
            raise ValueError(f"--retrained: the folder {path} is empty.")
        files += found
    return files


def _models_and_rules(
    options: SimpleNamespace,
) -> "tuple[Any, dict[Any, Any] | None, er.Features, pd.DataFrame | None]":
    reference = _read(options.reference, options) if options.reference else None
    features = er.Features.from_data(reference, options.rules)
    classes = (
        tuple(label.strip() for label in options.classes.split(",")) if options.classes else ()
    )
    told = FileOptions(
        options.allow_pickle,
        tuple(options.trust or ()),
        classes,
        options.favourable,
        options.missing,
        reference,
    )
    retrained = {str(path): load_model(path, told) for path in _refit_files(options)}
    return load_model(options.model, told), retrained or None, features, reference


def _beside(table: pd.DataFrame, results: pd.DataFrame) -> pd.DataFrame:
    """Both side by side. A result whose name the table has taken gets a prefix."""
    taken, names = set(map(plain, table.columns)), []
    for name in results.columns:
        while name in taken:
            name = f"recourse_{name}"
        names.append(name)
    return pd.concat([table, results.set_axis(names, axis=1)], axis=1)
