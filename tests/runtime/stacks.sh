#!/usr/bin/env bash
# Installs oat-runtime alone on a robot host's packages, checks that it replaced none of them, and tests it there.
#
#   tests/runtime/stacks.sh oldest|humble|newest PYTHON [BUNDLE...]
#
# oldest needs Python 3.8 and humble 3.10 (`uv python find 3.8` gives a path). Each BUNDLE gets a selftest as well.
set -euo pipefail
case "${1:-}" in
    oldest) host=(numpy==1.21.0 scipy==1.3.3 pillow==7.0.0 onnxruntime==1.12.0) ;;
    # Humble has NumPy 1.21.5, one patch release less than this ONNX Runtime asks for.
    humble) host=(numpy==1.21.6 scipy==1.8.0 pillow==9.0.1 onnxruntime==1.16.3) ;;
    newest) host=(numpy scipy pillow onnxruntime) ;;
    *) echo "usage: $0 oldest|humble|newest PYTHON [BUNDLE...]" >&2; exit 2 ;;
esac
root=$(cd "$(dirname "$0")/../.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
"$2" -m venv "$work/venv"
bin=$work/venv/bin
export PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_NO_COMPILE=0  # pip reads 0 as "do not compile"

"$bin/pip" install --quiet "${host[@]}" pytest
"$bin/pip" freeze > "$work/before"
# From a copy, since a build leaves files in its source folder.
cp -r "$root/export" "$work/export"
"$bin/pip" install --quiet "$work/export"
"$bin/pip" freeze | grep -iv '^oat.runtime' | diff "$work/before" -
"$bin/python" --version
grep -iE '^(numpy|scipy|pillow|onnxruntime)=' "$work/before"

for bundle in "${@:3}"; do
    "$bin/oat-runtime" selftest "$bundle"
done
cd "$root"
"$bin/pytest" --quiet --disable-warnings -p no:cacheprovider \
    --confcutdir tests/runtime tests/runtime/test_{bundle,stream,planning,joints,faults,settings}.py
