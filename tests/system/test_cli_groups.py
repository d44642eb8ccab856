"""millrace groups, millrace records, and kafka-consumer-groups."""

import json
import re
import struct
import subprocess
import time
from pathlib import Path

import pytest
from groups import ClassicMember, ConsumerMember, Group, gather, settle, subscription
from harness import java_program, run, wait_for
from shell import Shell

MINUTE_MS = 60_000


@pytest.fixture
def born_ms():
    return int(time.time()) * 1000 - 10 * MINUTE_MS


@pytest.fixture
def timeline(shell, client, topic, born_ms):
    """Two partitions. Each has offsets 0 to 9, a minute apart, from ten minutes ago."""
    client.create(topic, 2)
    records = [
        {"value": f"{p}.{n}", "partition": p, "timestamp": born_ms + n * MINUTE_MS}
        for p in range(2)
        for n in range(10)
    ]
    shell.store(topic, records)
    return topic


def column(report, name):
    return [row[name] for row in report["partition_details"]]


def assignment(topic, *partitions):
    """Version 0 of what a classic group's leader gives a member."""
    head = struct.pack(">hih", 0, 1, len(topic)) + topic.encode()
    return head + struct.pack(f">i{len(partitions)}ii", len(partitions), *partitions, -1)


def classic_members(group, topic, *shares):
    protocols = {"range": subscription(topic)}
    members = [ClassicMember(group, protocols, instance=f"i{n}") for n in range(len(shares))]
    gather(*members)
    members[0].sync(dict(zip(members, shares, strict=True)), version=4)
    return members


def test_describe_gives_lag_in_records_and_seconds(shell, group, timeline, born_ms):
    group.commit(timeline, {0: 4, 1: 10})
    before = time.time()
    report = shell.json("groups", "describe", group.name)
    oldest = (born_ms + 4 * MINUTE_MS) / 1000
    assert column(report, "lag") == [6, 0]
    assert before - 0.01 <= oldest + report["lag_seconds"] <= time.time() + 0.01
    assert column(report, "lag_seconds") == [report["lag_seconds"], 0]
    assert (report["state"], report["lag"], report["missed"]) == ("Empty", 6, 0)
    table = shell("groups", "describe", group.name).decode()
    assert re.search(rf"^{timeline} +0 +4 +10 +6 +\d+\.\d +0 +-$", table, re.M)
    assert group.name.encode() in shell("groups", "list", "--state", "empty", "-q").splitlines()
    assert group.name.encode() not in shell("groups", "list", "--state", "stable").split()


def test_records_deleted_unread_are_counted(shell, group, timeline, born_ms):
    group.commit(timeline, {0: 2, 1: 8})
    preview = shell.json("records", "delete", timeline, "--before", born_ms + 7 * MINUTE_MS)
    assert (preview["changed"], preview["records"]) == (False, 14)
    assert shell.json("groups", "describe", group.name)["missed"] == 0
    shell("records", "delete", timeline, "--before", born_ms + 7 * MINUTE_MS, "--execute")
    report = shell.json("groups", "describe", group.name)
    assert (column(report, "missed"), column(report, "lag")) == ([5, 0], [3, 2])
    assert round(column(report, "lag_seconds")[0] - column(report, "lag_seconds")[1]) == 60


def test_records_are_deleted_by_offset_or_all(shell, timeline):
    def starts():
        return column(shell.json("topics", "describe", timeline), "start_offset")

    words = ("records", "delete", timeline, "--execute")
    assert "choose one up to 10" in shell.fails(*words, "--before-offset", 11)
    assert "no partition 2" in shell.fails(*words, "--all", "-p", "0,2")
    assert "say which" in shell.fails(*words, code=2)
    assert starts() == [0, 0]
    assert b"Deleted 3 records" in shell(*words, "--before-offset", 3, "-p", 1)
    assert starts() == [0, 3]
    assert shell.json(*words, "--all")["records"] == 17
    assert starts() == [10, 10]


def test_describe_names_the_owners_in_both_protocols(shell, either, group, timeline):
    shares = (assignment(timeline, 1), assignment(timeline, 0), b"\0\0\x7f\xff\xff\xffnonsense")
    first, second, _ = classic_members(group, timeline, *shares)
    report = shell.json("groups", "describe", group.name)
    assert (report["type"], report["members"], report["lag"]) == ("classic", 3, None)
    assert column(report, "owner") == [second.id, first.id]
    members = {m["instance_id"]: (m["host"], m["partitions"]) for m in report["member_details"]}
    assert members == {"i0": ("127.0.0.1", 1), "i1": ("127.0.0.1", 1), "i2": ("127.0.0.1", 0)}

    with Group(either.address, f"{timeline}-new") as new:
        both = settle(ConsumerMember(new, timeline), ConsumerMember(new, timeline), total=2)
        report = shell.json("groups", "describe", new.name)
        assert (report["type"], report["state"]) == ("consumer", "Stable")
        owners = sorted(both, key=lambda member: member.partitions)
        assert column(report, "owner") == [member.id for member in owners]


def test_reset_previews_and_then_moves(shell, group, timeline, born_ms):
    group.commit(timeline, {0: 5, 1: 6})
    for words, offsets in [
        (["--shift-by", -2], [3, 4]),
        (["--to-start"], [0, 0]),
        (["--to-time", born_ms + 7 * MINUTE_MS - 1], [7, 7]),
        (["--to-offset", 1, "--topic", f"{timeline}:1"], [7, 1]),
        (["--shift-by", 5, "--clamp"], [10, 6]),
        (["--to-offset", 2], [2, 2]),
        (["--to-time", "+1h"], [10, 10]),
        (["--to-offset", 0], [0, 0]),
        (["--to-end"], [10, 10]),
    ]:
        before = group.offsets()
        assert b"add --execute" in shell("groups", "reset", group.name, *words)
        assert group.offsets() == before
        shell("groups", "reset", group.name, *words, "--execute")
        assert group.offsets() == {(timeline, p): offset for p, offset in enumerate(offsets)}
    preview = shell.json("groups", "reset", group.name, "--to-offset", 7)
    assert (preview["changed"], preview["read_again"], preview["skipped"]) == (False, 6, 0)


def test_reset_refuses_what_is_wrong_and_changes_nothing(shell, group, timeline):
    def refusal(*words, code=1):
        return shell.fails("groups", "reset", group.name, "--execute", *words, code=code)

    assert "does not exist" in refusal("--to-end")
    assert "to shift from" in refusal("--shift-by", 1, "-t", timeline)
    group.commit(timeline, {0: 1, 1: 9})
    assert f"offset 11 is outside {timeline}-1, which goes from 0 to 10" in refusal("--shift-by", 2)
    assert "--clamp" in refusal("--shift-by", 2**63 - 1)
    assert "--clamp" in refusal("--to-offset", 11)
    assert "no partition 2" in refusal("--to-end", "-t", f"{timeline}:0,2")
    assert f"did you mean {timeline}?" in refusal("--to-end", "-t", timeline + "x")
    assert "say where to go" in refusal("--to-end", "--to-start", code=2)
    classic_members(group, timeline, assignment(timeline, 0, 1))
    assert "has 1 live member" in refusal("--to-end")
    assert "live members" in shell.fails("groups", "delete", group.name)
    assert f"{timeline}-0: " in shell.fails("groups", "delete", group.name, "-t", timeline)
    assert group.offsets() == {(timeline, 0): 1, (timeline, 1): 9}


def test_an_export_restores_the_offsets_even_from_a_spreadsheet(shell, group, timeline, tmp_path):
    group.commit(timeline, {0: 3, 1: 4})
    saved = shell("groups", "reset", group.name, "--to-current", "--export")
    plan = tmp_path / "plan.csv"
    spreadsheet = b"\xef\xbb\xbfTopic,Partition,Offset\n,,\n" + saved
    for text in (saved, spreadsheet.replace(b"\n", b"\r\n").replace(b",", b";")):
        plan.write_bytes(text)
        group.commit(timeline, {0: 0, 1: 0})
        shell("groups", "reset", group.name, "--from-file", plan, "--execute")
        assert group.offsets() == {(timeline, 0): 3, (timeline, 1): 4}
    plan.write_text(f"{timeline},0,1\n{timeline},2,1\n")
    words = ("groups", "reset", group.name, "--from-file", plan, "--execute")
    assert f"{timeline}-2: the topic or partition does not exist" in shell.fails(*words)
    assert group.offsets()[timeline, 0] == 3


def test_delete_takes_offsets_or_whole_groups(shell, group, timeline):
    group.commit(timeline, {0: 3, 1: 4})
    shell("groups", "delete", group.name, "--topic", f"{timeline}:0")
    assert group.offsets() == {(timeline, 1): 4}
    assert f"did you mean {group.name}?" in shell.fails("groups", "describe", group.name + "x")
    assert '"absent" does not exist' in shell.fails("groups", "delete", "absent", group.name)
    assert group.listed() is None
    assert not shell.json("groups", "delete", group.name, "--if-exists")["changed"]


def test_a_groups_name_stays_text(shell, timeline):
    name = f"{timeline}\n\x1b[2J é"
    created = shell("groups", "reset", name, "-t", timeline, "--to-end", "--execute")
    for output in (created, shell("groups", "list"), shell("groups", "describe", name)):
        assert f"{timeline}\\x0a\\x1b[2J é".encode() in output
    assert shell.json("groups", "describe", name)["name"] == name
    shell("groups", "delete", name)


def test_every_group_gets_its_own_records_time(millrace, cleanup, link, topic, born_ms, tmp_path):
    """Batches of all sizes, on every broker, and groups that share partitions and batches."""
    cli = Shell(millrace, cleanup)
    cli("topics", "create", topic, "--partitions", 6)
    for first, size, codec in [(0, 1, "none"), (10, 20_000, "none"), (20, 1000, "zstd")]:
        lines = [
            json.dumps({"value": "x" * size, "partition": p, "timestamp": born_ms + n * 1000 + p})
            for p in range(6)
            for n in range(first, first + 10)
        ]
        words = ("--json", "--keep-partition", "--compression", codec)
        cli("produce", topic, *words, input="\n".join(lines).encode())
    offsets = {f"{topic}-{n:02}": [(n * 7 + p) % 31 for p in range(6)] for n in range(40)}
    plan = tmp_path / "plan.csv"
    plan.write_text(
        "".join(f"{g},{topic},{p},{n}\n" for g, all in offsets.items() for p, n in enumerate(all))
    )
    groups = [word for name in offsets for word in ("--group", name)]
    tool = Shell(millrace, cleanup, link("kafka-consumer-groups"))
    tool("--reset-offsets", "--from-file", plan, "--execute", *groups)

    reports = [
        json.loads(line) for line in cli("groups", "describe", *offsets, "--json").splitlines()
    ]
    assert {r["name"]: column(r, "committed") for r in reports} == offsets
    rows = [row for report in reports for row in report["partition_details"]]
    assert all(row["lag_seconds"] == 0 for row in rows if row["committed"] == 30)
    nows = {
        round(row["lag_seconds"] * 1000) + row["committed"] * 1000 + row["partition"]
        for row in rows
        if row["committed"] < 30
    }
    assert len(nows) == 1
    summary = cli.json("groups", "describe", *offsets, "--summary")
    assert [g["lag"] for g in summary] == [180 - sum(each) for each in offsets.values()]
    assert set(offsets) <= {g["name"] for g in cli.json("groups", "list")}


def test_describe_shows_what_it_can_while_a_broker_is_down(own_cluster, cleanup, topic):
    cli = Shell(own_cluster, cleanup)
    cli("topics", "create", topic, "--replica-assignment", "1,3")
    cli.store(topic, [{"value": "v", "partition": p} for p in range(2)])
    names = [f"g{n}" for n in range(6)]
    for name in names:
        cli("groups", "reset", name, "-t", topic, "--to-start", "--execute")
    own_cluster.brokers[2].kill()
    wait_for(
        lambda: b"offline" in run(*cli.words, "topics", "describe", topic, check=False).stdout,
        "the loss",
    )
    done = run(*cli.words, "groups", "describe", *names, "--json", check=False)
    assert done.returncode == 1
    assert f"not known: {topic}-1: the partition has no leader".encode() in done.stderr
    assert [column(json.loads(line), "lag") for line in done.stdout.splitlines()] == [[1, None]] * 6


@pytest.fixture
def java_tool(cleanup):
    command = java_program(Path(__file__).with_name("GroupsTool.java"))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    process = cleanup.enter_context(subprocess.Popen(command, **pipes))
    cleanup.callback(process.kill)

    def call(*words):
        process.stdin.write("\t".join(words).encode() + b"\n")
        process.stdin.flush()
        lines = []
        while (line := process.stdout.readline()) != b"\0\n":
            assert line, "the tool has exited"
            lines.append(line)
        return b"".join(lines)

    return call


def test_kafkas_tool_is_matched_line_for_line(
    either, cleanup, link, java_tool, group, timeline, born_ms, tmp_path
):
    ours = Shell(either, cleanup, link("kafka-consumer-groups.sh"))
    short, classic, new = (
        cleanup.enter_context(Group(either.address, name))
        for name in ("tool, a", "tool-classic", "tool-new")
    )
    classic_members(classic, timeline, assignment(timeline, 0, 1), assignment(timeline))
    member = ConsumerMember(new, timeline)
    settle(member, total=2)
    new.commit(timeline, {1: 2}, member=member, each={"committed_leader_epoch": 0})
    (tmp_path / "one.csv").write_text(f"{timeline},0,4\n{timeline},1,99\n")
    (tmp_path / "two.csv").write_text(f'"tool, a",{timeline},0,2\n{group.name},{timeline},1,3\n')
    when = time.strftime("%Y-%m-%dT%H:%M:%S.000", time.gmtime(born_ms / 1000 + 90))
    names = {"G": group.name, "S": short.name, "T": timeline, "T:1": f"{timeline}:1", "WHEN": when}
    names |= {name: str(tmp_path / name) for name in ("one.csv", "two.csv")}

    def outcome(tool, words):
        """Kafka's tool prints rows in the order of a hash table."""
        group.commit(timeline, {0: 3, 1: 5})
        short.commit(timeline, {0: 1})
        output = tool(*(names.get(word, word) for word in words.split()))
        output = output.replace(b'the group "absent" does not exist', b"Group absent not found.")
        return sorted(output.splitlines(keepends=True)), group.offsets(), short.offsets()

    def theirs(*words):
        return java_tool("--bootstrap-server", either.address, *words)

    def mine(*words):
        return run(*ours.words, *words, check=False, env={"TZ": "Asia/Tokyo"}).stdout

    for words in [
        "--describe --group G --group S",
        "--describe --group absent",
        "--describe --group G --state",
        "--describe --group G --members",
        "--describe --group tool-classic",
        "--describe --group tool-classic --members",
        "--describe --group tool-classic --members --verbose",
        "--describe --group tool-new --verbose",
        "--describe --group tool-new --members --verbose",
        "--describe --group tool-new --state --verbose",
        "--reset-offsets --group G --all-topics --shift-by -4",
        "--reset-offsets --group G --topic T:1 --to-earliest --execute",
        "--reset-offsets --group G --topic T --to-offset 77 --execute",
        "--reset-offsets --group G --topic T --to-datetime WHEN --execute",
        "--reset-offsets --group G --topic T --by-duration P1DT1M --dry-run",
        "--reset-offsets --group G --topic T:1 --by-duration PT0.5S --dry-run",
        "--reset-offsets --group G --all-topics --to-latest --export --dry-run",
        "--reset-offsets --group G --group S --topic T --to-current --export --dry-run",
        "--reset-offsets --group G --from-file one.csv --execute",
        "--reset-offsets --group G --group S --group absent --from-file two.csv --execute",
        "--reset-offsets --group tool-new --all-topics --to-latest --execute",
        "--delete-offsets --group G --topic T:1",
        "--delete --group G",
    ]:
        expected = outcome(theirs, words)
        assert expected[0]
        assert outcome(mine, words) == expected, words
    for words in ["--list", "--list --state", "--list --state stable,empty --type consumer"]:
        listed = [
            sorted(re.findall(rb"^(?:GROUP|tool).*", tool(*words.split()), re.M))
            for tool in (mine, theirs)
        ]
        assert listed[0] == listed[1] != []
    assert "live member" in ours.fails(
        "--reset-offsets", "--group", "tool-new", "--all-topics", "--to-latest"
    )
