"""Keeps a CJK font at the end of matplotlib's list of fonts, whatever font the program chooses.

A style, or the program's own choice of a font, replaces the list in matplotlibrc.
"""

from __future__ import annotations

import dataclasses
import sys
from typing import Any

CJK_FAMILIES = ("WenQuanYi Micro Hei", "WenQuanYi Zen Hei", "Noto Sans CJK JP")
# Programs ask for these fonts of other systems. matplotlib warns of a missing one at every text.
FOREIGN_FAMILIES = (
    "SimHei", "SimSun", "Microsoft YaHei", "PingFang SC", "Arial Unicode MS", "MS Gothic",
    "Malgun Gothic", "Noto Sans CJK SC",
)


def add_cjk_fallback() -> None:
    module = sys.modules["matplotlib.font_manager"]
    manager = module.fontManager
    installed = {font.name: font for font in manager.ttflist}
    families = [family for family in CJK_FAMILIES if family in installed]
    # Before version 3.6, matplotlib draws each text in a single font.
    if not families or not hasattr(manager, "_find_fonts_by_props"):
        return
    for family in FOREIGN_FAMILIES:
        if family not in installed:
            manager.ttflist.append(dataclasses.replace(installed[families[0]], name=family))
    fallback = manager.findfont(module.FontProperties(family=families[:1]))
    find_fonts = type(manager)._find_fonts_by_props

    def find_fonts_with_fallback(*args: Any, **options: Any) -> Any:
        paths = find_fonts(*args, **options)
        return paths if fallback in paths else [*paths, fallback]

    type(manager)._find_fonts_by_props = find_fonts_with_fallback
