#!/usr/bin/env bash
# ./run.sh              set up, run the demo on synthetic scenes, and print the report's path
# ./run.sh test [ARGS]  set up, then run the tests
# ./run.sh sbu [FLAGS]  set up, then run that config; variants follow a colon, as in sbu:paper
# ./run.sh setup [test] only set up, perhaps with what the tests need
set -euo pipefail
root=$(cd "$(dirname "$0")" && pwd)
venv=$root/.venv
pinned=$(cat "$root/.python-version")

fail() { echo "$1" >&2; exit 2; }
version_of() { "$1" -c 'import sys; print("%d.%d" % sys.version_info[:2])' 2>/dev/null || true; }
is_supported() { [ "$1" = 3.13 ] || [ "$1" = "$pinned" ]; }

find_python() {
  # In the clone, because pyenv and uv choose by its .python-version.
  cd "$root"
  for name in "python$pinned" python3 python; do
    if [ "$(version_of "$name")" = "$pinned" ]; then exec "$name" -c 'import sys; print(sys.executable)'; fi
  done
  command -v uv >/dev/null && uv python install --no-bin "$pinned" >&2 && exec uv python find --system "$pinned"
  fail "svrnn-jax needs Python $pinned. Install it, or install uv (https://docs.astral.sh/uv), which fetches it, and run this again."
}

wanted=
if [ -n "${PYTHON:-}" ]; then
  wanted=$(version_of "$PYTHON")
  is_supported "$wanted" || fail "PYTHON=$PYTHON is ${wanted:-not a Python}. Name a Python 3.13 or $pinned, or unset it."
fi

found=$(version_of "$venv/bin/python")
if ! is_supported "$found" || [ "$found" != "${wanted:-$found}" ]; then
  python=${PYTHON:-$(find_python)}
  if [ -e "$venv" ]; then
    aside=$venv.$(date +%Y%m%d-%H%M%S)
    mv "$venv" "$aside"
    echo "$venv has ${found:-no working Python}, not Python ${wanted:-$pinned}, so it was moved to $aside." >&2
  fi
  "$python" -m venv "$venv"
fi

extra=
if [ "${1:-}" = test ] || [ "${1:-} ${2:-}" = "setup test" ]; then extra="[test]"; fi

if ! cmp -s "$root/pyproject.toml" "$venv/installed$extra.toml"; then
  echo "Installing into $venv" >&2
  [ -x "$venv/bin/pip" ] || "$venv/bin/python" -m ensurepip --default-pip >/dev/null
  # uv is several times as fast as pip, but does not read pip's settings. So where those name an index, pip installs.
  if "$venv/bin/python" -m pip config list | grep -qE '\.(index-url|no-index|proxy)='; then
    "$venv/bin/python" -m pip install --quiet --no-compile --editable "$root$extra" >&2
  else
    "$venv/bin/python" -m pip install --quiet uv >&2
    "$venv/bin/uv" pip install --quiet --system-certs --python "$venv/bin/python" --editable "$root$extra" >&2
  fi
  cp "$root/pyproject.toml" "$venv/installed.toml"
  cp "$root/pyproject.toml" "$venv/installed$extra.toml"
fi

case "${1:-demo}" in
  setup) ;;
  test) cd "$root" && exec "$venv/bin/python" -m pytest --numprocesses 2 --dist loadfile "${@:2}" ;;
  demo) exec "$venv/bin/svrnn" demo "${@:2}" ;;
  -*) exec "$venv/bin/svrnn" demo "$@" ;;
  *)
    name=${1%%:*}
    exec "$venv/bin/python" "$root/experiments/main.py" "--config=$root/configs/$name.py${1#"$name"}" "${@:2}"
    ;;
esac
