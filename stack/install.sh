#!/usr/bin/env bash
# Fetches the servers of the local stack into .tools/, on x86-64 Debian. Whatever is there already is kept.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/packages.sh
uv=$tools/uv
export PATH=$tools/java/bin:$PATH:$tools/maven/bin

require_commands pgrep:procps openssl:openssl
compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null || install_debian postgresql
# Only for Triton's Python backend, whose wheel has no stub for a newer Python.
[ -e /usr/lib/x86_64-linux-gnu/libpython3.11.so.1.0 ] && [ -e /usr/bin/python3.11 ] || install_debian python3.11 libpython3.11

has_version 25 java --version || install_conda java openjdk=25
kafka=$tools/kafka-$(sed -n 's|.*<kafka.version>\(.*\)</kafka.version>.*|\1|p' stack/pom.xml)
if [ ! -e "$kafka/done" ]; then
  command -v mvn >/dev/null || install_conda maven maven
  echo "Downloading ${kafka##*/}"
  mvn --quiet --batch-mode --file stack/pom.xml dependency:copy-dependencies -DoutputDirectory="$kafka"
  touch "$kafka/done"
fi

if [ ! -e "$tools/triton/done" ]; then
  echo "Downloading Triton"
  # NVIDIA's wheel holds the real server, with the Python backend alone. Its models return empty tensors on NumPy 2.
  "$uv" --no-config pip install --quiet --python /usr/bin/python3.11 --target "$tools/triton" --no-deps nvidia-pytriton==0.7.0
  "$uv" --no-config venv --quiet --clear --python /usr/bin/python3.11 "$tools/triton/env"
  "$uv" --no-config pip install --quiet --python "$tools/triton/env" 'numpy<2' openvino
  server=$tools/triton/pytriton/tritonserver
  cp "$server/python_backend_stubs/3.11/triton_python_backend_stub" "$server/backends/python/"
  chmod +x "$server/bin/tritonserver" "$server/backends/python/triton_python_backend_stub"
  touch "$tools/triton/done"
fi

[ "${1:-}" = --for-tests ] || exit 0

[ -e "$tools/s3/bin/weed" ] || install_conda s3 seaweedfs
[ -e "$tools/peers/bin/mediamtx" ] || install_conda peers mediamtx mosquitto
PATH=$tools/go/bin:$PATH has_version 1.27 go version || install_conda go 'go-nocgo>=1.27'
