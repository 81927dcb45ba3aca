#!/usr/bin/env bash
# Installs the committed HEAD as a wheel on the oldest scikit-learn, and as an sdist and from a git
# URL without a compiler. Each goes into its own environment outside the checkout, and is then used.
set -euo pipefail

TORCH="torch==2.13.0"
OLDEST="scikit-learn==1.6.*"

root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
unset PYTHONPATH SKLEARN_MULTIX_KERNEL
# pip compiles nothing below, so each module that is used must be cached on its first import.
unset PYTHONDONTWRITEBYTECODE
export PIP_DISABLE_PIP_VERSION_CHECK=1
# The three checks run side by side.
export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1

install() { "$1/bin/python" -m pip install --quiet --no-compile "${@:2}"; }
site_packages() { "$1/bin/python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))'; }

# Links to the required dependencies, which take too long to install three times.
new_environment() {
    base/bin/python -m venv --without-pip "$1"
    site_packages base > "$(site_packages "$1")/base.pth"
}

expect_install() {
    env/bin/python - "$1" <<'PYTHON'
import sys
from pathlib import Path

import sklearn_multix
from sklearn_multix.nn._kernel import instruction_sets

sklearn_multix.show_versions()
package = Path(sklearn_multix.__file__).parent
assert package.resolve().is_relative_to(Path(sys.prefix).resolve()), f"imported from {package}"
assert (package / "py.typed").exists(), "py.typed is missing"
for template in "comparison/_report", "inspection/_review":
    assert (package / f"{template}.html.jinja").exists(), f"{template} is missing"
assert bool(instruction_sets()) == (sys.argv[1] == "kernel"), f"expected: {sys.argv[1]}"
PYTHON
}

sdist_without_a_compiler() {
    CC=false CXX=false install env --no-cache-dir ../dist/*.tar.gz
    expect_install "no kernel"
    env/bin/python -c '
from sklearn_multix import ColumnBundleClassifier
from sklearn_multix.datasets import load_digit_tags
X, Y = load_digit_tags(return_X_y=True)
assert ColumnBundleClassifier(n_members=1, max_epochs=5).fit(X, Y).score(X, Y) > 0.5'
}

git_url() {
    CC=false CXX=false install env --no-cache-dir "git+file://$work/source"
    expect_install "no kernel"
    env/bin/sklearn-multix --help | grep demo
}

wheel_on_the_oldest() {
    install env "$OLDEST" ../dist/*.whl
    expect_install kernel | tee versions.log
    grep -q "scikit-learn: ${OLDEST#*==}" versions.log
    env/bin/sklearn-multix demo | tee demo.log
    # There is no matplotlib yet, so the demo must say how to get its report.
    grep -qF 'pip install ".[plot]"' demo.log
    install env hypothesis matplotlib pandas polars pytest skops

    # Without the sources beside them, the tests import the installed package.
    cp -r ../source/{benchmarks,pyproject.toml,setup.cfg,tests} .
    env/bin/python -m pytest --quiet --disable-warnings \
        tests/test_library_facts.py tests/test_bags.py tests/_data \
        tests/metrics/test_scorers.py tests/model_selection/test_predict.py \
        tests/inspection/test_completion.py tests/estimators/test_{bad_input,checks,views}.py \
        -k "not (test_checks and (C2AE or MultiInstance or Multix or Regressor))"
}

git clone --quiet "$root" source
"${PYTHON:-python3}" -m venv base
install base "$TORCH"
new_environment tools
install tools build
# The wheel is built from the sdist, which shows that the sdist holds the kernel's sources.
tools/bin/python -m build --outdir dist source > build.log 2>&1 || { cat build.log; exit 1; }
install base dist/*.whl
base/bin/python -m pip uninstall --quiet --yes sklearn-multix
echo "Built after $SECONDS s"

checks=(wheel_on_the_oldest sdist_without_a_compiler git_url)
pids=()
for check in "${checks[@]}"; do
    new_environment "$check/env"
    (cd "$check"; "$check") > "$check.log" 2>&1 &
    pids+=($!)
done

status=0
for i in "${!checks[@]}"; do
    if wait "${pids[i]}"; then result=passed; else result=FAILED status=1; fi
    cat "${checks[i]}.log"
    printf '== %s %s, by %d s\n\n' "${checks[i]}" "$result" "$SECONDS"
done
exit "$status"
