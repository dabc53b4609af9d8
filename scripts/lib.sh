# shellcheck shell=bash
# Shared by the scripts in this folder, which source it. Progress goes to standard error, so that a program's own
# output can be piped.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

# need PACKAGE...: installs the Debian packages that are missing, and says so first.
need() {
  if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian, so these are yours to install: $*" >&2
    return
  fi
  local package missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  echo "Installing missing Debian packages: ${missing[*]}" >&2
  ((EUID == 0)) || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

need_for_building() {
  need g++ cmake ninja-build pkgconf libsimgrid-dev libboost-graph-dev libboost-iostreams-dev libboost-regex-dev \
    zlib1g-dev nlohmann-json3-dev rapidjson-dev libfmt-dev libcli11-dev libcsv-dev libprotozero-dev libeigen3-dev \
    catch2 python3
}

# build TARGET...: a Release build in build/.
build() {
  need_for_building
  if [[ ! -f $root/build/build.ninja ]]; then
    echo "Building in $root/build. The first build takes about ten minutes on two cores." >&2
    cmake -S "$root" -B "$root/build" -G Ninja -DCMAKE_BUILD_TYPE=Release --log-level=WARNING >&2
  fi
  cmake --build "$root/build" --parallel "$(nproc)" --target "$@" 2>&1 | { grep -v '^ninja: no work\|Re-checking globbed' || true; } >&2
}
