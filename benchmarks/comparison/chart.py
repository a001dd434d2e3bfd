"""The speed-ups as an SVG of bars, on a logarithmic scale."""

import math
from html import escape

from .common import Ratio

WIDTH, ROW, GAP, PARITY_X, DECADE, MARGIN = 830, 17, 8, 400, 82, 34
FASTER, SLOWER, INK, FAINT = "#3b82c4", "#e58f65", "#1c2330", "#667085"


def times_text(ratio: float) -> str:
    return f"{ratio:,.0f}x" if ratio >= 20 else f"{ratio:.2f}x"


def text(x: float, y: float, words: str, anchor: str = "start", colour: str = INK) -> str:
    place = f'x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}"'
    return f'<text {place} fill="{colour}">{escape(words)}</text>'


def box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return (
        f'<rect x="{x:.1f}" y="{y:.0f}" width="{width:.1f}" height="{height:.0f}" fill="{colour}"/>'
    )


def draw(ratios: list[Ratio]) -> str:
    rows, y, workload = [], MARGIN, None
    for ratio in ratios:
        if ratio.workload != workload:
            workload, y = ratio.workload, y + GAP
            rows.append(text(12, y + 11, workload))
        end = PARITY_X + DECADE * math.log10(ratio.speed_up)
        colour = FASTER if end >= PARITY_X else SLOWER
        rows.append(text(310, y + 11, ratio.peer, "end", FAINT))
        rows.append(box(min(end, PARITY_X), y, max(1, abs(end - PARITY_X)), ROW - 3, colour))
        rows.append(text(max(end, PARITY_X) + 5, y + 11, times_text(ratio.speed_up)))
        y += ROW
    grid = [
        box(0, 0, WIDTH, y + MARGIN, "#fff"),
        text(12, 22, "libgdrt's speed over each peer's, on two cores"),
    ]
    for power in range(4):
        x = PARITY_X + DECADE * power
        grid.append(box(x, MARGIN, 1, y - MARGIN + 4, "#e5e7eb" if power else FAINT))
        grid.append(text(x, y + 18, f"{10**power:,}x", "middle", FAINT))
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y + MARGIN}" '
    return "\n".join(
        [opening + 'font-family="sans-serif" font-size="12">', *grid, *rows, "</svg>\n"]
    )
