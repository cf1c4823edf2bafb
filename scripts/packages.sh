# Functions for the install scripts, which source this file from the repository's root.
tools=$PWD/.tools

# install_debian PACKAGE...
install_debian() {
  local as_root=
  [ "$(id -u)" = 0 ] || as_root=sudo
  echo "Installing $* with apt"
  $as_root apt-get update -qq
  $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends -o DPkg::Lock::Timeout=300 "$@"
}

# require_commands COMMAND:PACKAGE... installs the Debian package of each command that is missing.
require_commands() {
  local pair packages=()
  for pair in "$@"; do
    command -v "${pair%:*}" >/dev/null || packages+=("${pair#*:}")
  done
  [ ${#packages[@]} = 0 ] || install_debian "${packages[@]}"
}

# install_conda NAME ARGUMENT... creates an environment from conda-forge in .tools/NAME.
install_conda() {
  if ! command -v micromamba >/dev/null; then
    echo "Install micromamba and put it on PATH: it is needed to install ${*:2}" >&2
    exit 1
  fi
  echo "Installing ${*:2} with micromamba"
  micromamba create --quiet --yes --prefix "$tools/$1" --channel conda-forge "${@:2}"
}

# has_version MINIMUM COMMAND... succeeds if the first number that the command prints is at least MINIMUM.
has_version() {
  local output
  output=$("${@:2}" 2>/dev/null) && [[ $output =~ [0-9]+(\.[0-9]+)* ]] || return 1
  printf '%s\n' "$1" "${BASH_REMATCH[0]}" | sort --version-sort --check=quiet
}
