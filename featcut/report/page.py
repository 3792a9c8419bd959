from pathlib import Path


def render_report(places: list[Path]) -> str:
    return ""
