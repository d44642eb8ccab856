"""What `make install` puts in place, and the files under deploy/. tests/deploy/ runs them."""

import os
import re

import pytest
import yaml
from harness import BUILD, CLI, ROOT, run

SERVERS = "millrace-broker", "millrace-controller"
pytestmark = pytest.mark.xdist_group("install")


def make(target, prefix):
    run("make", "-C", BUILD, target, f"DESTDIR={prefix.parents[1]}")


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    stage = tmp_path_factory.mktemp("stage")
    make("install", stage / "usr/local")
    return stage / "usr/local"


def output(*command, **options):
    return run(*command, text=True, **options).stdout


def commands():
    listing = run(CLI, check=False, text=True).stderr.split("\n\n")[1]
    return [re.split(r"  +", row)[1] for row in listing.splitlines()[1:]]


def test_the_manual_has_every_word_of_the_help(prefix):
    helps = {name: output(prefix / "bin" / name, "--help") for name in ("millrace", *SERVERS)}
    helps["millrace"] += "".join(output(CLI, *name.split(), "--help") for name in commands())
    for name, text in helps.items():
        (page,) = prefix.glob(f"share/man/man?/{name}.?")
        env = os.environ | {"MANWIDTH": "1000", "LC_ALL": "C.UTF-8"}
        shown = run("man", "--warnings", "-l", page, env=env, text=True)
        assert shown.stderr == ""
        body = re.sub(r"(?m)^Usage: |^[A-Z][A-Za-z ]*:$", "", text)
        assert set(body.split()) - set(shown.stdout.split()) == set()


def test_completion_offers_commands_options_and_settings(prefix):
    def complete(line):
        script = """
            source "$0/share/bash-completion/completions/$1"; PATH=$0/bin:$PATH
            COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)); _millrace "$1" "${@: -1}"
            echo "${COMPREPLY[@]}"
        """
        return set(output("bash", "-c", script, prefix, *line.split(" ")).split())

    assert complete("millrace ") == {name.split()[0] for name in commands()}
    assert complete("millrace -b host topics de") == {"describe", "delete"}
    assert {"health", "check"} <= complete("millrace cluster ")
    assert complete("millrace cluster health --w") == {"--wait"}
    assert complete("millrace consume orders --unt") == {"--until", "--until-offset"}
    assert complete("millrace consume orders --format ") == set()
    assert complete("millrace-broker --stand") == {"--standalone"}
    assert complete("millrace-broker --config ") == set()
    assert complete("millrace-controller --set broker.session") == {"broker.session.timeout.ms="}


def test_the_samples_load_and_an_edited_one_is_left_alone(tmp_path):
    prefix = tmp_path / "usr/local"
    make("install", prefix)
    configs = [prefix / f"etc/{name.replace('-', '/')}.properties" for name in SERVERS]
    for name, config, port in zip(SERVERS, configs, (9092, 9093), strict=True):
        address = output(prefix / "bin" / name, "--config", config, "--check-config")
        assert address == f"127.0.0.1:{port}\n"
    configs[0].write_text("mine")
    make("install", prefix)
    make("uninstall", prefix)
    assert [path for path in tmp_path.rglob("*") if not path.is_dir()] == configs[:1]
    assert configs[0].read_text() == "mine"


def test_systemd_accepts_the_units(prefix, tmp_path):
    for name in SERVERS:
        text = (prefix / f"lib/systemd/system/{name}.service").read_text()
        unit = tmp_path / f"{name}.service"
        unit.write_text(text.replace("/usr/local", str(prefix)))
        env = os.environ | {"MANPATH": str(prefix / "share/man")}
        assert run("systemd-analyze", "verify", unit, env=env, text=True).stderr == ""


def test_the_scripts_install_every_package_that_configure_asks_for():
    asked = re.findall(r"(?m)^MR_\w+\(.*\[(.*)\]\)$", (ROOT / "configure.ac").read_text())
    listed = output("bash", "-c", "source deploy/setup.sh; packages_for build", cwd=ROOT).split()
    assert {"libevent-dev"} < set(asked) <= set(listed)


@pytest.mark.parametrize("name", ["standalone", "cluster"])
def test_the_compose_files_are_valid_and_their_settings_load(prefix, name):
    config = output("docker-compose", "-f", ROOT / f"deploy/docker/{name}.yaml", "config")
    services = yaml.safe_load(config)["services"]
    brokers = [service for key, service in services.items() if key.startswith("broker")]
    assert brokers
    for service in brokers:
        env = {key: str(value) for key, value in service["environment"].items()}
        flags = "--from-env", "--data-dir", "unused", "--check-config"
        assert output(prefix / "bin/millrace-broker", *flags, env=env).endswith("9092\n")


def test_ansible_lint_passes(tmp_path):
    env = os.environ | {"HOME": str(tmp_path), "LC_ALL": "C.UTF-8"}
    lint = "ansible-lint", "--offline", "--strict", "--nocolor", "--project-dir", "."
    done = run(*lint, cwd=ROOT / "deploy/ansible", env=env, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
