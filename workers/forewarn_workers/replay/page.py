"""A replay's report as one HTML file, of bounded size, that needs nothing else."""

import math
import time
from collections.abc import Sequence
from importlib.metadata import version

from markupsafe import Markup

from forewarn_shared.activity.figures import FIGURES
from forewarn_shared.settings import Settings
from forewarn_workers.pages.charts import Series, bar_chart
from forewarn_workers.pages.templating import environment, stylesheet
from forewarn_workers.replay.report import Report, conclusion

_MOST_BARS = 24
_MOST_FILES = 30


def render(report: Report, settings: Settings, *, namespace: str | None, isolate: bool) -> str:
    summary = report.summary()
    files = sorted(summary["files"].items(), key=lambda pair: -pair[1]["calls"])
    template = environment(__package__).get_template("report.html")
    return template.render(
        summary=summary,
        conclusion=conclusion(summary),
        figures=FIGURES,
        total=summary["total"],
        files=files[:_MOST_FILES],
        charts=_charts(report.course),
        settings=settings,
        namespace=namespace,
        isolate=isolate,
        stylesheet=stylesheet(),
        version=version("forewarn"),
        now=time.time(),
    )


def _charts(course: Sequence[tuple[int, int, int]]) -> dict[str, Markup]:
    """Over the runs in the order played, which shows how soon the guard starts to pay."""
    if len(course) < 2 or not any(map(any, course)):
        return {}
    size = math.ceil(len(course) / _MOST_BARS)
    groups = {start: course[start : start + size] for start in range(0, len(course), size)}
    labels = [
        f"run {start + 1:,}" if len(runs) == 1 else f"runs {start + 1:,}–{start + len(runs):,}"
        for start, runs in groups.items()
    ]
    failed, foreseen, false = (
        [sum(run[column] for run in runs) for runs in groups.values()] for column in range(3)
    )
    missed = [one - other for one, other in zip(failed, foreseen, strict=True)]
    charts = {
        "Failed calls": [
            Series("warned first", foreseen, "good"),
            Series("missed", missed, "quiet"),
        ],
        "Warnings": [Series("came true", foreseen, "good"), Series("false alarms", false, "warn")],
    }
    return {title: bar_chart(title, labels, series) for title, series in charts.items()}
