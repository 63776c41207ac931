"""Draws docs/images/speed.svg from the first section's tables in docs/performance.md."""

import re
from pathlib import Path

DOCS = Path(__file__).resolve().parents[1] / "docs"
CHART = DOCS / "images/speed.svg"
# A row of a table: a model, and its time and ratio on one thread and on two.
ROW = re.compile(r"\| `([\w.]+)` \| [^|]+ \| ([\d.]+)x \| [^|]+ \| ([\d.]+)x \|$", re.MULTILINE)
COLOURS = ("#0072b2", "#56b4e9")
# In pixels.
TOP, PITCH, LABEL, UNIT, PANEL = 62, 24, 196, 66, 440
LONGEST = 3


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{words}</text>'


def draw_model(left: int, top: int, name: str, ratios: tuple[float, ...]) -> list[str]:
    shapes = [text(left - 8, top + 14, name.removesuffix(".torchscript"), 'text-anchor="end"')]
    for index, (ratio, colour) in enumerate(zip(ratios, COLOURS, strict=True)):
        length, y = min(ratio, LONGEST) * UNIT, top + 10 * index
        shapes.append(f'<rect x="{left}" y="{y}" width="{length:.0f}" height="9" fill="{colour}"/>')
        label = f"{ratio:.2f}" if ratio <= LONGEST else f"... {ratio:.2f}"
        shapes.append(text(left + max(length, UNIT) + 4, y + 8, label, 'font-size="10"'))
    return shapes


def draw(page: str) -> str:
    section = page.split("\n## ")[1]
    models = [(name, (float(one), float(two))) for name, one, two in ROW.findall(section)]
    rows = (len(models) + 1) // 2
    bottom = TOP + rows * PITCH
    shapes = [
        f'<rect width="{2 * PANEL}" height="{bottom + 24}" fill="#fff"/>',
        text(16, 24, "Tenon's speed, as a multiple of the fastest peer's", 'font-size="16"'),
    ]
    for index, words in enumerate(("one thread", "two threads")):
        x = 16 + 110 * index
        shapes.append(f'<rect x="{x}" y="36" width="18" height="9" fill="{COLOURS[index]}"/>')
        shapes.append(text(x + 24, 45, words))
    for index, (name, ratios) in enumerate(models):
        shapes += draw_model(
            LABEL + PANEL * (index // rows), TOP + PITCH * (index % rows), name, ratios
        )
    for level in (LABEL + UNIT, LABEL + UNIT + PANEL):
        shapes.append(f'<path d="M{level} {TOP - 4}V{bottom}" stroke="#1c2128"/>')
        shapes.append(text(level, bottom + 14, "level", 'text-anchor="middle"'))
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {2 * PANEL} {bottom + 24}" '
        'font-family="sans-serif" font-size="12" fill="#1c2128">\n'
        + "\n".join(shapes)
        + "\n</svg>\n"
    )


if __name__ == "__main__":
    CHART.write_text(draw((DOCS / "performance.md").read_text()))
