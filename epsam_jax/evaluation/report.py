"""An evaluation as JSON and Markdown, each with its protocol."""

import json
import re
from pathlib import Path

from epsam_jax.evaluation.measurements import Results
from epsam_jax.evaluation.measures import COLUMNS, DIVERSITY
from epsam_jax.evaluation.protocol import RESULTS_FILE, TABLE_FILE
from epsam_jax.files import atomic_path


def _plain(value: object) -> str:
    """Escape a name so that Markdown shows it as it is."""
    text = ", ".join(map(str, value)) if isinstance(value, list) else str(value)
    return re.sub(r"([\\`*_\[\]<>|&#!~$])", r"\\\1", " ".join(text.split()))


def table(results: Results) -> list[str]:
    """Return lines of Markdown: the means, and then the diversity."""
    settings, diversity = results["settings"], results["diversity"]
    columns = {name: x for name, x in COLUMNS.items() if any(name in summary for summary in settings.values())}
    rows = [["Setting", *(x.title for x in columns.values())], ["---"] * (len(columns) + 1)]
    for setting, summary in settings.items():
        cells = [x.form.format(**summary[name]) if name in summary else "" for name, x in columns.items()]
        rows.append([_plain(setting), *cells])
    notes = [f"{x.title}: {x.form.format(**diversity[name])}." for name, x in DIVERSITY.items() if name in diversity]
    return [*(f"| {' | '.join(row)} |" for row in rows), "", " ".join([f"Pairs: {len(results['pairs'])}.", *notes])]


def markdown(results: Results) -> str:
    lines, protocol = ["# Evaluation", "", *table(results)], dict(results["protocol"])
    for title, entries in (("Definitions", protocol.pop("definitions")), ("Protocol", protocol)):
        lines += ["", f"## {title}", "", *(f"- {_plain(name)}: {_plain(value)}" for name, value in entries.items())]
    return "\n".join(lines) + "\n"


def write_report(results: Results, folder: Path) -> list[Path]:
    texts = {RESULTS_FILE: json.dumps(results, indent=1), TABLE_FILE: markdown(results)}
    for name, text in texts.items():
        with atomic_path(folder / name) as scratch:
            scratch.write_text(text, encoding="utf-8", errors="replace")
    return [folder / name for name in texts]
