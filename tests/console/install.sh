#!/usr/bin/env bash
# Installs the browser for the console's tests, on Debian.
set -euo pipefail
cd "$(dirname "$0")/../.."
source scripts/packages.sh

require_commands chromium:chromium
