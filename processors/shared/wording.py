"""How evidence names paths, commands and turns."""

from debriefd.sources.text import one_line


def relative(path: str, folder: str) -> str:
    inside = folder and path.startswith(folder) and path[len(folder) : len(folder) + 1] in ("/", "\\")
    return path[len(folder) + 1 :] if inside else path


def quoted(text: str, limit: int = 80) -> str:
    return f"`{one_line(text, limit).replace('`', chr(39))}`"


def turn_list(turns: list[int]) -> str:
    """As in "turn 4", "turns 4–7" or "turns 2, 5, 9"."""
    turns = sorted(set(turns))
    if len(turns) == 1:
        return f"turn {turns[0]}"
    if turns[-1] - turns[0] == len(turns) - 1 or len(turns) > 6:
        return f"turns {turns[0]}–{turns[-1]}"
    return "turns " + ", ".join(map(str, turns))
