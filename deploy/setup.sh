# shellcheck shell=bash
# Installing and building, for the scripts that set a fresh machine up. Source it from the top of
# the tree.

say() {
    printf '==> %s\n' "$*"
}

die() {
    printf '%s: %s\n' "$0" "$*" >&2
    exit 1
}

# Runs a command, and shows what it printed only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) && return
    printf '%s\n' "$output" >&2
    die "'$*' failed"
}

# Prints the Debian packages that one purpose needs.
packages_for() {
    case $1 in
    build)
        echo gcc libc6-dev make autoconf automake libtool pkg-config check protobuf-c-compiler \
            libpcre2-dev \
            libprotobuf-c-dev libevent-dev zlib1g-dev libisal-dev liblz4-dev libzstd-dev \
            libsnappy-dev libjansson-dev libzookeeper-st-dev uthash-dev uuid-dev libsystemd-dev
        ;;
    zookeeper) echo zookeeper ;;
    kafka) echo default-jdk-headless maven kcat python3-confluent-kafka python3-kafka python3-pip ;;
    test)
        echo python3-pytest python3-pytest-xdist python3-protobuf protobuf-compiler e2fsprogs \
            mount strace iproute2 nftables libfaketime
        ;;
    debian) echo build-essential debhelper ;;
    deploy) echo ansible-core ansible-lint docker-compose man-db systemd ;;
    hosts) echo buildah debootstrap openssh-client ;;
    lint) echo clang-format clang-tidy shellcheck python3-venv ;;
    esac
}

# install_for PURPOSE...: becomes root only if something is missing.
install_for() {
    local purpose package missing=() as_root=()
    if ! command -v dpkg-query >/dev/null; then
        say "This is not Debian, so nothing is installed for you; configure names what is missing"
        return
    fi
    for purpose; do
        for package in $(packages_for "$purpose"); do
            [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
                missing+=("$package")
        done
    done
    ((${#missing[@]})) || return 0
    if ((EUID != 0)); then
        command -v sudo >/dev/null ||
            die "packages are missing and there is no sudo; as root, run: apt-get install ${missing[*]}"
        as_root=(sudo)
    fi
    say "Installing ${missing[*]}"
    # One stale source fails the update though the others serve; the install has the last word.
    "${as_root[@]}" apt-get update -qq || true
    quietly "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq \
        --no-install-recommends -o DPkg::Lock::Timeout=300 "${missing[@]}"
}

# configure_in DIR [OPTION]...: a directory that is already configured keeps its options.
configure_in() {
    local dir=$1
    shift
    [[ -x configure && -f Makefile.in ]] || quietly autoreconf -i
    mkdir -p "$dir"
    [[ -f $dir/Makefile ]] ||
        quietly env -C "$dir" "$(realpath --relative-to "$dir" .)/configure" "$@"
}

# make_in DIR [TARGET]...
make_in() {
    quietly make -s -j"$(nproc)" -C "$@"
}

build() {
    say "Building in build/"
    configure_in build
    make_in build
}
