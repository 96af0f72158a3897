#!/usr/bin/env bash
# ./run.sh              set up, run the demo on synthetic scenes, and print the report's path
# ./run.sh test [ARGS]  set up, then run the tests
# ./run.sh sbu [FLAGS]  set up, then run that config; variants follow a colon, as in sbu:paper
# ./run.sh setup [test] only set up, perhaps with what the tests need
set -euo pipefail
root=$(cd "$(dirname "$0")" && pwd)
venv=$root/.venv
python=${PYTHON:-python3}

extra=
if [ "${1:-}" = test ] || [ "${1:-} ${2:-}" = "setup test" ]; then extra="[test]"; fi

if ! cmp -s "$root/pyproject.toml" "$venv/installed$extra.toml"; then
  if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
    echo "svrnn-jax needs Python 3.11 or later. Name one, as in PYTHON=python3.12 ./run.sh" >&2
    exit 2
  fi
  echo "Installing into $venv" >&2
  [ -x "$venv/bin/pip" ] || "$python" -m venv "$venv"
  "$venv/bin/python" -m pip install --quiet --editable "$root$extra" >&2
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
