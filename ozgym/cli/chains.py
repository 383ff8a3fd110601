"""The commands for Markov chains, random text and PageRank."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ozgym.cli.options import Discount, Image, Json, Settings, parse_settings
from ozgym.cli.output import cell, print_json, print_table, remark

if TYPE_CHECKING:
    from envs.markov.chain import MarkovChain
    from envs.markov.labels import Labels

# Beyond this many final classes, the report has no column for each.
MAX_CLASS_COLUMNS = 6

HEADINGS = {
    "long_run": "long-run share",
    "distribution": "after {steps:,} steps",
    "absorption_times": "steps to a final class",
    "hitting_probabilities": "chance to reach {targets}",
    "hitting_times": "steps to {targets}",
    "rewards": "reward",
    "values": "value at discount {discount:g}",
}


def chain(
    source: Annotated[
        str,
        typer.Argument(
            metavar="CHAIN",
            help="LandOfOz, TardyProfessor, GamblersRuin, CouponCollector, or a matrix or table in a file.",
        ),
    ],
    start: Annotated[
        str | None, typer.Option(help="The state to start in. Default: the chain's own.")
    ] = None,
    steps: Annotated[int | None, typer.Option(min=0, help="Show the distribution after this many.")] = None,
    target: Annotated[
        list[str] | None, typer.Option(help="Show the chance and the time to reach this state. May repeat.")
    ] = None,
    discount: Discount = None,
    settings: Settings = None,
    as_json: Json = False,
    image: Image = None,
) -> None:
    """Analyse a Markov chain: its classes, its long run, and how long it takes to get somewhere."""
    from ozgym.sources import open_chain

    model = open_chain(source, **parse_settings(settings))
    origin = None if start is None else _typed_state(model.states, start)
    targets = [_typed_state(model.states, text) for text in target or ()]
    report = {"chain": source, **_analyse(model, origin, steps, targets, discount)}
    if as_json:
        print_json(report)
    else:
        _print_report(report)
    if image is not None:
        from envs.render.picture import draw_chain

        draw_chain(model, source).save(image)
        remark(f"Saved the picture as {image}")


def babble(
    file: Annotated[Path, typer.Argument(help="The text to imitate.")],
    length: Annotated[int, typer.Option(min=1, help="How many words, or letters, to write.")] = 100,
    order: Annotated[int, typer.Option(min=1, help="How many earlier ones each depends on.")] = 2,
    letters: Annotated[
        bool, typer.Option("--letters", help="Go letter by letter, not word by word.")
    ] = False,
    start: Annotated[str | None, typer.Option(help="Begin with these words of the text.")] = None,
    seed: Annotated[int | None, typer.Option(min=0, help="Fixes the text. Default: new each time.")] = None,
) -> None:
    """Write random text that sounds like a file."""
    import textwrap

    from envs.markov.text import TextGenerator
    from ozgym.files.text import read_text

    text = TextGenerator(read_text(file), order, letters).generate(length, start, seed)
    for paragraph in text.splitlines():
        print(textwrap.fill(cell(paragraph.expandtabs()), 80, break_on_hyphens=False, break_long_words=False))


def pagerank(
    file: Annotated[Path, typer.Argument(help="A table of links: source, target and perhaps a weight.")],
    damping: Annotated[
        float, typer.Option(help="The chance of following a link rather than jumping.")
    ] = 0.85,
    top: Annotated[int | None, typer.Option(min=1, help="Show this many pages only.")] = None,
    as_json: Json = False,
) -> None:
    """Rank the pages of a web by PageRank."""
    from envs import pagerank
    from ozgym.files.problems import read_links

    links, pages = read_links(file)
    ranks = pagerank(links, damping)
    best = (-ranks).argsort(kind="stable")[:top]
    if as_json:
        print_json({"damping": damping, "pages": [pages[page] for page in best], "ranks": ranks[best]})
    else:
        rows = ((place, pages[page], ranks[page]) for place, page in enumerate(best, 1))
        title = f"{file}: {len(pages):,} pages, {links.nnz:,} links, damping {damping:g}"
        print_table(["place", "page", "PageRank"], rows, title, total=best.size)


def _typed_state(states: Labels, text: str) -> Any:
    """The label that prints as ``text``."""
    for label in states:
        if str(label) == text:
            return label
    return states[states.index(text)]


def _analyse(
    model: MarkovChain, start: Any, steps: int | None, targets: list[Any], discount: float | None
) -> dict[str, Any]:
    from envs.markov.valuation import UndefinedTotalError

    final_classes, transient = model.final_classes(), model.transient_states()
    if start is None and model.start.max() == 1:
        start = model.states[int(model.start.argmax())]
    report = {
        "states": model.states,
        "start": start,
        "classes": model.classes(),
        "final_classes": final_classes,
        "absorbing_states": model.absorbing_states(),
        "transient_states": transient,
        "period": model.period,
        "irreducible": model.is_irreducible,
        "regular": model.is_regular,
        "long_run": model.long_run_distribution(start),
    }
    if len(final_classes) == 1:
        report["stationary_distribution"] = model.stationary_distribution()
    if steps is not None:
        report |= {"steps": steps, "distribution": model.distribution(start, steps)}
    if transient:
        report["absorption_times"] = model.absorption_times()
    if transient and 1 < len(final_classes) <= MAX_CLASS_COLUMNS:
        report["absorption_probabilities"] = model.absorption_probabilities()
    if targets:
        report["targets"] = targets
        report["hitting_probabilities"] = model.hitting_probabilities(targets)
        report["hitting_times"] = model.hitting_times(targets)
    if discount is not None and model.rewards is None:
        raise ValueError("--discount is for a chain with rewards, and this one has none")
    if model.rewards is not None:
        report |= {"rewards": model.rewards, "discount": model.discount if discount is None else discount}
        try:
            report["values"] = model.values(discount)
        except UndefinedTotalError as error:
            remark(f"No values: {error}")
    return report


def _print_report(report: dict[str, Any]) -> None:
    states, finals = report["states"], report["final_classes"]
    print(f"{cell(report['chain'])}: {len(states):,} states. {_verdict(report)}")
    if len(finals) > 1 or "steps" in report:
        print(f"Start: {'spread over the states' if report['start'] is None else cell(report['start'])}.")
    print()

    columns = {"state": states}
    if not report["irreducible"]:
        kinds = {state: f"final {number}" for number, members in enumerate(finals, 1) for state in members}
        kinds |= {state: f"{kinds[state]}, absorbing" for state in report["absorbing_states"]}
        columns["class"] = (kinds.get(state, "transient") for state in states)
    names = report | {"targets": " or ".join(map(str, report.get("targets", ())))}
    columns |= {heading.format_map(names): report[key] for key, heading in HEADINGS.items() if key in report}
    if "absorption_probabilities" in report:
        for number, chances in enumerate(report["absorption_probabilities"].T, 1):
            columns[f"ends in final {number}"] = chances
    print_table(list(columns), zip(*columns.values(), strict=True), total=len(states))


def _verdict(report: dict[str, Any]) -> str:
    n_final, period = len(report["final_classes"]), report["period"]
    if report["regular"]:
        return "Regular: from every start it settles to the one stationary distribution."
    if report["irreducible"]:
        return f"Irreducible with period {period}: one stationary distribution, but it need not settle."
    classes = f"{len(report['classes']):,} classes, {n_final:,} of them final"
    long_run = "one stationary distribution" if n_final == 1 else "the long run depends on the start"
    return f"{classes}{f', period {period}' if period > 1 else ''}: {long_run}."
