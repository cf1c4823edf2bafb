#!/bin/sh
# Usage: ensure_python.sh UV PYTHON. Succeeds once uv can find that Python, which is a version or an executable.
set -eu
uv=$1
python=$2

"$uv" python find --no-project "$python" >/dev/null 2>&1 && exit 0
echo "Python $python is not installed. Downloading it with uv."
"$uv" python install --no-bin "$python" && exit 0

version=$(cat "$(dirname "$0")/../.python-version")
cat >&2 <<END

Keelwatch needs Python $version, the newest for which all its libraries have wheels. It can be installed beside your default Python:
  Ubuntu 26.04, Fedora:  install the package python$version
  pyenv:                 pyenv install $version
  conda:                 conda create --name keelwatch --channel conda-forge python=$version, and activate it
Then run make again. If python$version is not on PATH, add PYTHON=/path/to/python$version.
END
exit 1
