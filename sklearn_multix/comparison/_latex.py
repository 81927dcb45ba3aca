"""Tables as LaTeX, in which every name stays text."""

import re

from tabulate import DataRow, Line, TableFormat, tabulate

PREAMBLE = r"% Needs \usepackage{booktabs,graphicx}"

# tabulate's own escapes miss quotes, bars and ligatures; and a row that starts with [ or *
# would be read as an option of the line break before it.
_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        '"': r"\texttt{\char34}",
        "±": r"$\pm$",
    }
)
_ROW = DataRow("", " & ", r" \\")
_TOP, _MIDDLE, _BOTTOM = (Line(rf"\{place}rule", "", "", "") for place in ("top", "mid", "bottom"))
_BOOKTABS = TableFormat(_TOP, _MIDDLE, None, _BOTTOM, _ROW, _ROW, 0, None)


def latex_table(caption: str, rows: list[list[str]], prose: bool) -> str:
    """A float, shrunk to the width of the text if it is wider. The first row is the header."""
    header, *body = ([escape(cell) for cell in row] for row in rows)
    body = [[name, *map(_paragraph if prose else _with_minus, cells)] for name, *cells in body]
    columns = "l" + ("l" if prose else "r") * (len(header) - 1)
    return "\n".join(
        [
            r"\begin{table}",
            r"\centering",
            rf"\caption{{{escape(caption)}}}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{columns}}}",
            tabulate(body, header, tablefmt=_BOOKTABS, disable_numparse=True),
            r"\end{tabular}}",
            r"\end{table}",
        ]
    )


def escape(text: str) -> str:
    printable = "".join(character if character.isprintable() else " " for character in text)
    return re.sub(r"([-',])(?=\1)", r"\1{}", printable.translate(_ESCAPES))


def _paragraph(cell: str) -> str:
    return rf"\parbox[t]{{0.7\linewidth}}{{\raggedright {cell}\strut}}"


def _with_minus(cell: str) -> str:
    return re.sub(r"(?<!\w)-(?=\d)", "$-$", cell)
