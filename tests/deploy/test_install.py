"""Millrace works where it was installed, with its source gone."""

import re
import shutil

import roots
from harness import BUILD, run

# Needs $prefix and $etc.
TRY_IT = """
    millrace-broker --config $etc/millrace/broker.properties --data-dir data 2>broker.log &
    millrace cluster health --wait >&2
    cp $prefix/share/doc/millrace/examples/produce.c .
    cc produce.c -o produce $(pkg-config --cflags --libs millrace)
    ./produce bootstrap.servers=localhost:9092 orders tea coffee
    millrace consume orders --exit-at-end
    kill $!; wait $!
    test -s $prefix/share/millrace/millrace.proto
    man -w millrace millrace-broker millrace-controller >&2
"""
IN_HOME = """
    prefix=~/opt etc=~/opt/etc
    export PATH=$prefix/bin:$PATH PKG_CONFIG_PATH=$prefix/lib/pkgconfig LD_LIBRARY_PATH=$prefix/lib
"""
MAKE_INSTALL = "./configure --prefix ~/opt; make -j$(nproc); make install"


def try_it(root, setup, user):
    """In a network of its own, where the default port is free."""
    root.write("/etc/hosts", "127.0.0.1 localhost\n")
    command = root.command_as(user, setup + TRY_IT)
    up = "unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "-"
    assert run(*up, *command, text=True).stdout == "tea\ncoffee\n"


def tarball(directory):
    run("make", "-C", BUILD, "dist", timeout=roots.PATIENCE)
    directory.mkdir()
    shutil.move(max(BUILD.glob("millrace-*.tar.gz")), directory / "millrace.tar.gz")
    return directory


UNPACK = "mkdir millrace; cd millrace; tar xf /source/millrace.tar.gz --strip-components 1"


def test_a_user_installs_from_the_tarball(home):
    staged = "make install DESTDIR=~/stage; diff -r ~/stage/home/builder/opt ~/opt"
    removed = "make uninstall DESTDIR=~/stage; test -z $(find ~/stage ! -type d)"
    script = f"{UNPACK}; {MAKE_INSTALL}; {staged}; {removed}; rm -r ~/millrace"
    try_it(roots.build(home / "root", tarball(home / "source"), script), IN_HOME, "builder")


def test_a_user_installs_from_a_clone(home, source):
    script = f"{roots.CLONE}; autoreconf -i; {MAKE_INSTALL}; rm -rf ~/millrace"
    try_it(roots.build(home, source, script), IN_HOME, "builder")


def test_configure_names_all_that_is_missing_at_once(home):
    root = roots.Root(home / "root", roots.base(), {"/source": tarball(home / "source")})
    root.sh(f"apt-get update; {roots.INSTALL} gcc libc6-dev; {UNPACK}")
    said = root.sh("cd millrace; ! ./configure -q 2>&1")
    missing = re.search(r"install these packages \(Debian's names\): (.*)", said)[1]
    assert {"make", "pkg-config", "libzookeeper-st-dev", "uthash-dev"} < set(missing.split())
    root.sh(f"{roots.INSTALL} {missing}; cd millrace; ./configure -q")


def test_the_packages_install_and_go_but_leave_the_data(home, packages):
    root = roots.Root(home, roots.base(), {"/packages": packages})
    ours = "$(ls /packages/*.deb | grep -v dbgsym)"
    root.sh(f"apt-get update; {roots.INSTALL} {ours} gcc libc6-dev pkg-config man-db")
    root.sh("id millrace; useradd -m user")
    try_it(root, "prefix=/usr etc=/etc", "user")
    root.sh("mkdir /var/lib/millrace; touch /var/lib/millrace/kept; apt-get purge -y '*millrace*'")
    assert root.sh("find /etc /usr /var/lib/millrace -path '*millrace*'").split() == [
        "/var/lib/millrace",
        "/var/lib/millrace/kept",
    ]


def test_lintian_finds_nothing(home, packages):
    root = roots.Root(home, roots.builder(), {"/packages": packages})
    root.sh("lintian --fail-on error,warning /packages/*.changes >&2", "builder")
