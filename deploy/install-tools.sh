#!/usr/bin/env bash
# Fetches what tests/deploy needs, as root on x86-64 Debian 12. Whatever is there already is kept.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/packages.sh

require_commands buildah:buildah mmdebstrap:mmdebstrap bwrap:bubblewrap ip:iproute2 systemd-analyze:systemd curl:curl

if [ ! -e "$tools/kube/done" ]; then
  install_conda kube kubernetes-helm kubernetes-server kubernetes-client etcd docker-compose
  touch "$tools/kube/done"
fi

# Unpacked rather than installed, which would start a server. conda-forge's build has no promtool.
if [ ! -e "$tools/prometheus/done" ]; then
  mkdir -p "$tools/prometheus"
  (cd "$tools/prometheus" && apt-get update -qq && apt-get download -qq prometheus && dpkg -x ./*.deb . && rm ./*.deb && touch done)
fi

# Stands for the Containerfile's base, so that the image builds without a registry: the same Debian release, with the
# same Python version in /usr/local. It trusts the CAs that this computer trusts.
base=$(sed -n 's/^ARG BASE=.*://p' deploy/Containerfile)
if [ ! -e "$tools/base-$base.tar" ]; then
  rm -rf "$tools/base-python"
  install_conda base-python --relocate-prefix /usr/local "python=${base%%-*}" pip
  echo "Building a stand-in for python:$base"
  mmdebstrap --quiet --variant=minbase --include=ca-certificates --format=tar \
    --aptopt="$(apt-config dump Acquire | grep -E '::(Proxy|Check-)' || echo '//')" \
    --dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/man/*' \
    --dpkgopt='path-exclude=/usr/share/locale/*' --dpkgopt=force-unsafe-io \
    --customize-hook='copy-in /usr/local/share/ca-certificates /usr/local/share' \
    --customize-hook='chroot "$1" update-ca-certificates >/dev/null' \
    --customize-hook="cp -a '$tools/base-python/bin' '$tools/base-python/lib' \"\$1/usr/local\"" \
    "${base##*-}" "$tools/base.part"
  mv "$tools/base.part" "$tools/base-$base.tar"
  rm -r "$tools/base-python"
fi
