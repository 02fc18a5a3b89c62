"""``hicosmo-ic compare``, and the table, checks and figures that ``fit`` shares with it."""

import re
import sys
from argparse import Namespace
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..comparison import Comparison, PriorSensitivity, compare, prior_sensitivity, savage_dickey
from ..display import with_error
from ..errors import HicosmoError, suggestion
from ..parallel import Pool
from .arguments import analysis_options, assignments
from .report import expand_folders


def run(arguments: Namespace, pool: Pool | None) -> int:
    sources = expand_folders(arguments.chains)
    options = analysis_options(arguments)
    table = compare(
        sources,
        arguments.reference,
        allow_different_data=arguments.allow_different_data,
        pool=pool,
        **options,
    )
    present(table, dict(zip(table, sources, strict=True)), arguments, options)
    return 0


def present(
    table: Comparison, sources: Mapping[str, Any], arguments: Namespace, options: Mapping[str, Any]
) -> None:
    """Print the table and whatever checks were asked for, and save the figures."""
    print(table.format(arguments.style))
    # Standard output stays a clean document in the formats that go into files.
    aside = sys.stdout if arguments.style == "text" else sys.stderr
    models = [name for name in table if name != table.reference]
    sensitivities = []
    for parameter in arguments.vary:
        owners = [
            name
            for name in models
            if parameter in {*table[name]["parameters"], *table[table.reference]["parameters"]}
        ]
        if not owners:
            known = [name for row in table.values() for name in row["parameters"]]
            raise HicosmoError(
                f"--vary: no chain samples {parameter!r}.{suggestion(parameter, known)}"
            )
        for name in owners:
            pair = sources[name], sources[table.reference]
            sensitivities.append(
                prior_sensitivity(*pair, parameter, allow_different_data=True, **options)
            )
            print(f"\n{name} against {table.reference}\n{sensitivities[-1]}", file=aside)
    values = {
        name: value
        for name, (value,) in assignments("--savage-dickey", arguments.savage_dickey, (1,)).items()
    }
    for name in models if values else ():
        extra = [
            p for p in table[name]["parameters"] if p not in table[table.reference]["parameters"]
        ]
        if lacking := [parameter for parameter in extra if parameter not in values]:
            raise HicosmoError(
                f"--savage-dickey needs a value for {lacking[0]}, which {name} samples"
            )
        check = savage_dickey(
            sources[name], {parameter: values[parameter] for parameter in extra}, **options
        )
        value = with_error(check["log_bayes_factor"], check["log_bayes_factor_error"], 2, True)
        print(" ".join([f"Savage–Dickey ln B of {name}: {value}", *check["notes"]]), file=aside)
    if arguments.plot:
        _plot(table, sources, sensitivities, Path(arguments.plot), options)


def _plot(
    table: Comparison,
    sources: Mapping[str, Any],
    sensitivities: list[PriorSensitivity],
    target: Path,
    options: Mapping[str, Any],
) -> None:
    import matplotlib

    matplotlib.use("agg")
    from .. import plots

    def path(label: str) -> Path:
        label = re.sub(r"[^\w+-]", "_", label)
        place = (
            target.with_stem(f"{target.stem}-{label}") if target.suffix else target / f"{label}.pdf"
        )
        place = target if target.suffix and label == "differences" else place
        try:
            place.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise HicosmoError(f"cannot save the plot as {place}: {error.strerror}") from error
        print(f"Saving {place}", file=sys.stderr)
        return place

    plots.plot_differences(table, path("differences"))
    plots.plot_posteriors(sources, None, path("posteriors"), **options)
    if size := table[table.reference]["num_data"]:
        plots.plot_penalties(
            size, max(row["num_params"] for row in table.values()), path("penalties")
        )
    for found in sensitivities:
        plots.plot_prior_sensitivity(found, path(f"width-{found.model}-{found.parameter}"))
