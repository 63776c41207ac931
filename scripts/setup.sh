# The set-up that the scripts share, for Debian and Ubuntu. Source it. Its functions do only what
# is still to do, leave standard input alone, and print to standard error.

set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)

build_packages=(g++ cmake ninja-build ccache libfmt-dev libprotozero-dev
  libflatbuffers-dev libxxhash-dev libcli11-dev nlohmann-json3-dev libstb-dev
  libegl-dev libgles-dev ocl-icd-opencl-dev)
test_packages=(graphviz libgtest-dev libgmock-dev libegl-mesa0 libgl1-mesa-dri pocl-opencl-icd)

say() {
  echo "== $*" >&2
}

is_installed() {
  [[ $(dpkg-query --show --showformat='${db:Status-Status}\n' "$1" 2>/dev/null) =~ (^|$'\n')installed ]]
}

apt_get() {
  local become=()
  if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
      say "This needs root, and there is no sudo. As root, run: apt-get $*"
      exit 1
    fi
    become=(sudo)
  fi
  "${become[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get -qq -o DPkg::Lock::Timeout=300 "$@" </dev/null >&2
}

update_package_lists() {
  if [[ -z ${package_lists_updated:-} ]]; then
    apt_get update || say "Some package lists could not be updated; using those that are there"
    package_lists_updated=yes
  fi
}

# install_packages PACKAGE...
install_packages() {
  if ! command -v dpkg-query >/dev/null; then
    say "This is not Debian or Ubuntu: assuming that the like of these is installed: $*"
    return
  fi
  local package missing=()
  for package in "$@"; do
    is_installed "$package" || missing+=("$package")
  done
  if ((${#missing[@]} > 0)); then
    say "Installing ${missing[*]}"
    update_package_lists
    apt_get install --yes --no-install-recommends "${missing[@]}"
  fi
}

# quietly COMMAND...: shows the command's output only if it fails.
quietly() {
  local output
  if ! output=$("$@" 2>&1 </dev/null); then
    echo "$output" >&2
    return 1
  fi
}

# configure PRESET: test, lint, asan and bench have the module. The first three set `python` to the
# tests' interpreter; for bench, call python_environment first.
configure() {
  local options=()
  install_packages "${build_packages[@]}"
  if [[ ! $1 =~ ^(release|bench|aarch64|aarch64-lint|fuzz)$ ]]; then
    install_packages "${test_packages[@]}"
  fi
  if [[ $1 == aarch64* ]] && ! command -v aarch64-linux-gnu-g++ >/dev/null; then
    install_packages g++-aarch64-linux-gnu
  elif [[ $1 == simde ]]; then
    install_packages libsimde-dev
  fi
  if [[ $1 =~ ^(test|lint|asan|bench)$ ]]; then
    [[ $1 == bench ]] || python_environment venv tests/requirements.txt
    install_packages python3-dev
    options=(-DTENON_BUILD_PYTHON=ON "-DPython_EXECUTABLE=$python")
  fi
  local folder=$root/build/$1
  # A build folder that was copied or moved along with the checkout still refers to the old place.
  if [[ -f $folder/CMakeCache.txt ]] &&
    ! grep -qxF "CMAKE_HOME_DIRECTORY:INTERNAL=$root" "$folder/CMakeCache.txt"; then
    rm -rf "$folder/CMakeCache.txt" "$folder/CMakeFiles"
  fi
  mkdir -p "$folder"
  (cd "$root" && quietly flock "$folder" cmake --preset "$1" "${options[@]}")
}

# build PRESET [TARGET...]
build() {
  local folder=$root/build/$1
  configure "$1"
  if [[ $(ninja -C "$folder" -n "${@:2}") != *"no work to do"* ]]; then
    say "Building $folder"
    flock "$folder" ninja -C "$folder" -j "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" "${@:2}" \
      </dev/null >&2
  fi
}

# python_environment NAME REQUIREMENTS: makes build/NAME, and sets `python` to its interpreter.
# TENON_PYTHON names an interpreter that has the packages already.
python_environment() {
  if [[ -n ${TENON_PYTHON:-} ]]; then
    python=$TENON_PYTHON
    return
  fi
  local folder=$root/build/$1 requirements=$root/$2
  python=$folder/bin/python
  if [[ ! -x $python ]] || ! cmp -s "$requirements" "$folder/requirements.txt"; then
    install_packages python3 python3-venv
    say "Installing $2 into $folder"
    python3 -m venv --clear "$folder" >&2
    "$python" -m pip install --quiet --disable-pip-version-check \
      --requirement "$requirements" </dev/null >&2
    cp "$requirements" "$folder/requirements.txt"
  fi
}
