"""The command that fits a `core_ml` estimator to a table."""

from pathlib import Path
from typing import Annotated, Any

import typer

from ozgym.cli.options import Image, Json, Seed, parse_settings
from ozgym.cli.output import cell, print_json, print_table


def fit(
    file: Annotated[Path, typer.Argument(help="A table with a header, CSV or xlsx.")],
    model: Annotated[
        str,
        typer.Option(
            help="linear, logistic, ridge, lasso, knn, tree, svm, mlp, kmeans, mixture, pca, isomap, "
            "or the class name of a core_ml estimator."
        ),
    ],
    more_features: Annotated[list[str] | None, typer.Argument(hidden=True, metavar="")] = None,
    target: Annotated[str | None, typer.Option(metavar="COLUMN", help="The column to predict.")] = None,
    features: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN...", help="The columns to use. Default: all but the target."),
    ] = None,
    text: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="A column whose numbers are categories.")
    ] = None,
    degree: Annotated[int, typer.Option(min=1, help="Add powers and products of the numeric columns.")] = 1,
    log_target: Annotated[bool, typer.Option("--log-target", help="Fit the target's logarithm.")] = False,
    standardize: Annotated[bool, typer.Option("--standardize", help="Scale to mean 0, variance 1.")] = False,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="An estimator's parameter, such as n_clusters=3."),
    ] = None,
    folds: Annotated[int, typer.Option(min=2, help="The parts for cross-validation.")] = 5,
    seed: Seed = 0,
    image: Image = None,
    json: Json = False,
) -> None:
    """Fit a model to a table, and score it on rows that it has not seen."""
    from ozgym.fitting.fit import fit_table
    from ozgym.fitting.report import report_of

    if more_features and not features:
        raise ValueError(f"unexpected {more_features[0]!r}; columns go after --features")
    result = fit_table(
        file,
        model,
        target,
        [*(features or ()), *(more_features or ())],
        text=text or (),
        degree=degree,
        log_target=log_target,
        standardize=standardize,
        settings=parse_settings(settings),
        folds=folds,
        seed=seed,
    )
    if image:
        from ozgym.fitting.plot import save_plot

        save_plot(result, image)
    (print_json if json else _print_report)(report_of(result))


def _print_report(report: dict[str, Any]) -> None:
    from decimal import Decimal

    aim = f" of {report['target']}" if report["target"] else ""
    for line in f"{report['model']}{aim}, on {report['rows']:,} rows", *report["notes"], "":
        print(cell(line))
    if "rules" in report:
        print(*map(cell, report["rules"].splitlines()), "", sep="\n")
    for name in "coefficients", "clusters", "components", "scores":
        if records := report.get(name):
            title = f"Scores, with {report['folds']} folds" if name == "scores" else name.capitalize()
            rows = [list(record.values()) for record in records]
            if name == "coefficients":  # the terms of a polynomial cancel, so six digits would not do
                rows = [[term, *(Decimal(f"{number:.10g}") for number in numbers)] for term, *numbers in rows]
            print_table(list(records[0]), rows, title)
