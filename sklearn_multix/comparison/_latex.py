"""Tables as LaTeX, in which every name stays text."""

import re
from collections.abc import Collection

from tabulate import LATEX_ESCAPE_RULES, tabulate

PREAMBLE = r"% Needs \usepackage{booktabs,graphicx}"

_FLOAT = r"""\begin{table}
\centering
\caption{%s}
\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%%
%s}
\end{table}"""
# tabulate leaves these alone. A row that starts with [ or * would be read as an option of the line
# break before it.
_FURTHER_ESCAPES = str.maketrans(
    {character: f"{{{character}}}" for character in "[]*"}
    | {"|": r"\textbar{}", "`": r"\textasciigrave{}", '"': r"\texttt{\char34}", "±": r"$\pm$"}
)


def latex_table(
    caption: str, rows: list[list[str]], prose: bool, best: Collection[tuple[int, int]] = ()
) -> str:
    """Return a table as a float, shrunk to the text's width if need be.

    The first row is its header.
    """
    header, *body = (list(map(_one_line, row)) for row in rows)
    for row, column in best:
        # No name holds these marks, since they are not printable.
        mean, space, rest = body[row - 1][column].partition(" ")
        body[row - 1][column] = f"\ue000{mean}\ue001{space}{rest}"
    align = ["left", *["left" if prose else "right"] * (len(header) - 1)]
    table = tabulate(body, header, "latex_booktabs", colalign=align, disable_numparse=True)
    if prose:
        table = table.replace("{ll}", r"{lp{0.7\linewidth}}", 1)
    else:
        table = re.sub(r"(?<=[ \[\ue000])-(?=\d+\.\d)", "$-$", table)
        table = table.replace("\ue000", r"\textbf{").replace("\ue001", "}")
    caption = _one_line(caption).translate(str.maketrans(LATEX_ESCAPE_RULES))
    text = (_FLOAT % (caption, table)).translate(_FURTHER_ESCAPES)
    # Doubled dashes, apostrophes and commas would become ligatures.
    return re.sub(r"([-',])(?=\1)", r"\1{}", text)


def _one_line(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)
