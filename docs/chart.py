"""Draws docs/compile-time.svg: chart.py OURS LLVM, each in milliseconds, from `tests/triton/compare speed --raw`."""

import sys

LABELS = ("Wavelift", "Triton's LLVM")
TOPS = (40, 66)
TITLE = "From unoptimised LLVM IR to a gfx942 code object (geometric mean of 27 Triton kernels)"


def main(times: list[float]) -> None:
    print('<svg xmlns="http://www.w3.org/2000/svg" width="720" height="102" font-family="sans-serif" font-size="13">')
    print('<rect width="720" height="102" fill="white"/>')
    print(f'<text x="12" y="22" font-weight="bold">{TITLE}</text>')
    for label, top, time in zip(LABELS, TOPS, times, strict=True):
        width = 440 * time / max(times)
        colour = "#d9480f" if label.startswith("Wavelift") else "#868e96"
        print(f'<text x="184" y="{top + 15}" text-anchor="end">{label}</text>')
        print(f'<rect x="192" y="{top}" width="{width:.1f}" height="20" fill="{colour}"/>')
        print(f'<text x="{198 + width:.0f}" y="{top + 15}">{time:.2g} ms</text>')
    print("</svg>")


if __name__ == "__main__":
    main([float(time) for time in sys.argv[1:]])
