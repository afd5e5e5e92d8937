# shellcheck shell=bash
# Installs or unpacks Debian packages, and neither starts nor enables a service. For set-up scripts.

die() {
  echo "setup: $*" >&2
  exit 1
}

as_root() {
  if ((EUID == 0)); then
    "$@"
  else
    command -v sudo >/dev/null || die "installing packages needs root, and there is no sudo"
    sudo "$@"
  fi
}

is_installed() {
  [[ $(dpkg-query --show --showformat '${db:Status-Status}' "$1" 2>/dev/null) == installed ]]
}

check_system() {
  if [[ $(uname -s) != Linux ]] || ! command -v apt-get >/dev/null; then
    die "Nimbus needs Debian 12; on another system, use a Debian 12 virtual machine"
  fi
  # shellcheck disable=SC1091
  [[ $(. /etc/os-release && echo "$ID ${VERSION_ID:-}") == "debian 12" ]] ||
    echo "setup: only Debian 12 is tested; trying anyway" >&2
  local mebibytes
  mebibytes=$(awk '/^MemTotal:/ { print int($2 / 1024) }' /proc/meminfo)
  ((mebibytes >= 5500)) || die "the build and the lab need 6 GB of memory; this has $mebibytes MiB"
}

enabled_services() {
  find /etc/systemd/system -type l -printf '%f\n' 2>/dev/null | sort -u
}

# Debian starts a package's services unless policy-rc.d forbids it, and always enables them.
install_quietly() {
  local ban=/usr/sbin/policy-rc.d before
  if [[ ! -e $ban ]]; then
    trap 'rm -f /usr/sbin/policy-rc.d' EXIT
    printf '#!/bin/sh\nexit 101\n' >"$ban"
    chmod +x "$ban"
  fi
  before=$(enabled_services)
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends --no-remove "$@"
  comm -13 <(echo "$before") <(enabled_services) |
    DPKG_MAINTSCRIPT_PACKAGE=nimbus xargs --no-run-if-empty deb-systemd-helper disable
}

install_packages() {
  local package missing=()
  for package in "$@"; do
    is_installed "$package" || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  echo "setup: installing ${missing[*]}" >&2
  as_root bash -euc \
    "$(declare -f enabled_services install_quietly); install_quietly \"\$@\"" setup "${missing[@]}"
}

# Puts packages' files in a directory, and leaves it alone once it is there.
unpack() {
  local package directory=$1 work=$1.partial
  shift
  [[ -d $directory ]] && return
  echo "setup: unpacking $*" >&2
  rm -rf "$work" && mkdir -p "$work"
  (cd "$work" && { apt-get download -qq "$@" ||
    { as_root apt-get update -qq && apt-get download -qq "$@"; }; }) 2>"$work/log" ||
    die "cannot download $*: $(tail -n 1 "$work/log")"
  for package in "$work"/*.deb; do
    dpkg --extract "$package" "$work" && rm "$package"
  done
  mv "$work" "$directory"
}

# This machine's sources of Debian's own packages, as lines of sources.list.
debian_sources() {
  [[ -n $(apt-get indextargets 'Origin: Debian') ]] || as_root apt-get update -qq
  # shellcheck disable=SC2016
  apt-get indextargets --format 'deb $(REPO_URI) $(RELEASE) $(COMPONENT)' 'Origin: Debian' | sort -u
}

# As unpack does, but from Debian 13, by the same mirrors. The machine's own apt is not told of it.
unpack_from_trixie() {
  local directory=$1 state=$1.apt
  [[ -d $directory ]] && return
  rm -rf "$state" && mkdir -p "$state"/{lists/partial,parts}
  debian_sources | sed -n 's/ bookworm\(-security\)\? main$/ trixie\1 main/p' >"$state/sources.list"
  printf '%s "%s";\n' Dir::Etc::SourceList "$state/sources.list" Dir::Etc::SourceParts "$state/parts" \
    Dir::State "$state" Dir::State::status /dev/null Dir::Cache "$state" \
    APT::Sandbox::User "$(id -un)" >"$state/config"
  APT_CONFIG=$state/config apt-get update -qq || die "cannot list Debian 13's packages"
  APT_CONFIG=$state/config unpack "$@"
  rm -r "$state"
}

# from_conda_forge PREFIX PACKAGE...   Fails if there is no conda of any kind.
from_conda_forge() {
  local conda prefix=$1
  shift
  conda=$(command -v micromamba mamba conda | head -n 1)
  [[ -n $conda ]] && rm -rf "$prefix" &&
    "$conda" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@"
}
