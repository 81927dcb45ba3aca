"""Pins the public names and signatures. After a deliberate change, record it with:

python tests/test_public_api.py
"""

import ast
import inspect
import re
from pathlib import Path

import pytest

import sklearn_multix
from sklearn_multix.cli._parser import make_parser

PINNED = Path(__file__).with_name("public_api.txt")
# A copy of the pinned file for each release. These never change.
RELEASED = sorted(Path(__file__).with_name("released_api").glob("*.txt"))


def signature(function):
    """Without annotations, whose spelling depends on the versions of Python and NumPy."""
    found = inspect.signature(function)
    parameters = [p.replace(annotation=p.empty) for p in found.parameters.values()]
    return str(found.replace(parameters=parameters, return_annotation=found.empty))


def members(cls):
    """What the package itself defines on a class, rather than scikit-learn or torch."""
    for name in dir(cls):
        member = inspect.getattr_static(cls, name)
        # Properties, class methods and available_if each keep their function somewhere else.
        holders = (getattr(member, holder, None) for holder in ("fget", "__func__", "fn"))
        function = next(filter(None, holders), member)
        public = not name.startswith("_") or name == "__call__"
        if public and inspect.isfunction(function) and "sklearn_multix" in function.__module__:
            yield name if isinstance(member, property) else name + signature(function)


def public_api():
    lines = []
    subpackages = [getattr(sklearn_multix, name) for name in sklearn_multix._SUBPACKAGES]
    for module in (sklearn_multix, *subpackages):
        for name in sorted(module.__all__):
            export, path = getattr(module, name), f"{module.__name__}.{name}"
            lines.append(path + signature(export))
            if inspect.isclass(export):
                lines += [f"{path}.{member}" for member in members(export)]
    return lines + command_line()


def command_line():
    (commands,) = make_parser()._subparsers._group_actions
    return [
        f"sklearn-multix {name} {flag}"
        for name, command in commands.choices.items()
        for action in command._actions
        for flag in action.option_strings or [action.metavar]
    ]


def by_name(lines):
    return dict(re.fullmatch(r"([^(]*)(.*)", line).groups() for line in lines)


def parameters(text):
    """The names of the positional, the keyword-only and the required parameters."""
    found = ast.parse(f"def f{re.sub(r'<[^>]*>', 'None', text) or '()'}: ...").body[0].args
    positional = [p.arg for p in (*found.posonlyargs, *found.args)]
    keywords = dict(zip((p.arg for p in found.kwonlyargs), found.kw_defaults, strict=True))
    required = positional[: len(positional) - len(found.defaults)]
    required += [name for name, default in keywords.items() if default is None]
    return positional, {*keywords, *(["**"] if found.kwarg else [])}, set(required)


@pytest.mark.parametrize("path", RELEASED, ids=lambda path: path.stem)
def test_calls_written_for_a_release_still_bind(path):
    now = by_name(public_api())
    for name, then in by_name(path.read_text(encoding="utf-8").splitlines()).items():
        assert name in now
        old_positional, old_keywords, old_required = parameters(then)
        positional, keywords, required = parameters(now[name])
        assert positional[: len(old_positional)] == old_positional, name
        assert old_keywords <= {*positional, *keywords}, name
        assert required <= old_required, name


def test_the_public_api_is_as_recorded():
    assert public_api() == PINNED.read_text(encoding="utf-8").splitlines(), __doc__


if __name__ == "__main__":
    PINNED.write_text("\n".join(public_api()) + "\n", encoding="utf-8")
