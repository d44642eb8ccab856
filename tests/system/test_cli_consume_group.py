"""millrace consume as a member of a group: it commits what it has written, and no more."""

import array
import fcntl
import signal
import termios

import pytest
from harness import run, wait_for
from shell import Shell


@pytest.fixture
def cli(standalone, cleanup):
    return Shell(standalone, cleanup)


def fill(cli, topic, numbers, partition=0, width=0):
    lines = b"".join(b"%0*d\n" % (width, n) for n in numbers)
    cli("produce", topic, "--partition", partition, input=lines)


def describe(cli, group):
    done = run(*cli.words, "groups", "describe", group, check=False)
    return cli.json("groups", "describe", group) if done.returncode == 0 else None


def committed(cli, group):
    report = describe(cli, group)
    return sum(row["committed"] or 0 for row in report["partition_details"]) if report else 0


def test_each_run_resumes_where_the_last_stopped(shell, client, topic):
    def read(*words):
        return [int(n) for n in shell("consume", topic, "--group", topic, *words).split()]

    client.create(topic)
    fill(shell, topic, range(10))
    assert read("--from-beginning", "-n", 3) == [0, 1, 2]
    assert read("--from-beginning", "-n", 2, "--no-commit") == [3, 4]
    assert read("-n", 2, "-X", "enable.auto.commit=false") == [3, 4]
    assert read("-n", 2) == [3, 4]
    assert read("-e") == [5, 6, 7, 8, 9]
    assert read("-e") == []
    report = describe(shell, topic)
    assert (report["members"], report["lag"]) == (0, 0)


def test_a_record_past_the_stop_is_left_for_the_next_run(cli, topic):
    topics = [f"{topic}-a", f"{topic}-b"]
    for name in topics:
        cli.store(name, [{"value": f"{n}", "timestamp": 1_700_000_000_000 + n} for n in range(4)])
    words = ("consume", *topics, "-g", topic)
    assert sorted(cli(*words, "--until", 1_700_000_000_002).split()) == [b"0", b"0", b"1", b"1"]
    assert sorted(cli(*words, "-e").split()) == [b"2", b"2", b"3", b"3"]


def test_members_share_the_partitions_and_ctrl_c_commits(cli, topic, tmp_path):
    cli("topics", "create", topic, "--partitions", 2)
    paths = [tmp_path / "first", tmp_path / "second"]

    def join(path):
        with path.open("wb") as out:
            return cli.start("consume", topic, "-g", topic, "--from-beginning", stdout=out)

    def printed():
        return [[int(n) for n in path.read_bytes().split()] for path in paths if path.exists()]

    def owners():
        return {row["owner"] for row in describe(cli, topic)["partition_details"]} - {None}

    members = [join(paths[0])]
    fill(cli, topic, [0], 0)
    fill(cli, topic, [1], 1)
    wait_for(lambda: len(printed()[0]) == 2, "the first member to read")
    members.append(join(paths[1]))
    wait_for(lambda: len(owners()) == 2, "each to own a partition")
    fill(cli, topic, [2], 0)
    fill(cli, topic, [3], 1)
    wait_for(lambda: sum(map(len, printed())) >= 4, "both to read")
    for member in members:
        member.send_signal(signal.SIGINT)
        assert (member.wait(), member.stderr.read()) == (-signal.SIGINT, b"")
    first, second = printed()
    assert (sorted(first + second), len(second)) == ([0, 1, 2, 3], 1)
    assert (committed(cli, topic), describe(cli, topic)["members"]) == (4, 0)


def test_it_commits_while_it_waits_and_a_new_group_keeps_its_place(cli, topic):
    fill(cli, topic, range(3))
    member = cli.start("consume", topic, "-g", topic)
    wait_for(lambda: committed(cli, topic) == 3, "the end to be committed")
    fill(cli, topic, [3])
    assert member.stdout.readline() == b"3\n"
    wait_for(lambda: committed(cli, topic) == 4, "the record to be committed")


def test_a_member_outlasts_its_broker(own_broker, cleanup, topic):
    own_broker.start()
    cli = Shell(own_broker, cleanup)
    fill(cli, topic, [0])
    patience = ("-X", "request.timeout.ms=2000")
    member = cli.start("consume", topic, "-g", topic, "--from-beginning", *patience)
    wait_for(lambda: committed(cli, topic) == 1, "the first commit")
    own_broker.kill()
    assert b"trying" in member.stderr.readline()
    own_broker.start()
    fill(cli, topic, [1])
    wait_for(lambda: committed(cli, topic) == 2, "the second commit")
    member.terminate()
    assert member.stdout.read() == b"0\n1\n"


def unread_bytes(pipe):
    count = array.array("i", [0])
    fcntl.ioctl(pipe, termios.FIONREAD, count)
    return count[0]


@pytest.mark.parametrize("ending", ["closed", "interrupted"])
def test_what_a_stuck_pipe_did_not_take_is_not_committed(cli, topic, ending):
    fill(cli, topic, range(20_000), width=99)
    member = cli.start("consume", topic, "-g", topic, "--from-beginning", bufsize=0)
    capacity = fcntl.fcntl(member.stdout, fcntl.F_GETPIPE_SZ)
    wait_for(lambda: unread_bytes(member.stdout) > capacity * 0.8, "the pipe to fill")
    if ending == "closed":
        member.stdout.close()
        assert member.wait() == -signal.SIGPIPE
        assert committed(cli, topic) <= capacity // 100
        assert describe(cli, topic)["members"] == 0
    else:
        member.send_signal(signal.SIGINT)
        assert member.wait() == -signal.SIGINT
        assert committed(cli, topic) <= member.stdout.read().count(b"\n") < 20_000
    assert member.stderr.read() == b""


def test_a_reader_that_took_everything_before_it_left_has_it_committed(cli, topic):
    fill(cli, topic, [7])
    member = cli.start("consume", topic, "-g", topic, "--from-beginning")
    assert member.stdout.readline() == b"7\n"
    member.stdout.close()
    assert member.wait() == -signal.SIGPIPE
    assert committed(cli, topic) == 1


def test_nothing_is_committed_if_the_output_is_full(cli, topic):
    fill(cli, topic, range(5))
    with open("/dev/full", "wb") as full:
        for group in (("--group", topic, "-e"), ("-X", f"group.id={topic}", "--from-beginning")):
            assert "No space left" in cli.fails("consume", topic, *group, stdout=full)
    assert committed(cli, topic) == 0


def test_records_lost_to_retention_are_reported_and_stay_counted(cli, topic):
    fill(cli, topic, range(10))
    cli("consume", topic, "-g", topic, "--from-beginning", "-n", 2)
    cli("records", "delete", topic, "--before-offset", 7, "--execute")
    assert describe(cli, topic)["missed"] == 5
    done = run(*cli.words, "consume", topic, "-g", topic, "-e")
    assert done.stdout == b"7\n8\n9\n"
    assert b" 5 records" in done.stderr
    report = describe(cli, topic)
    assert (report["missed"], report["lag"]) == (5, 0)


def test_a_pattern_prints_no_internal_topic(shell, topic):
    shell("produce", topic, input=b"1")
    reader = shell.start("consume", "--pattern", f"{topic}|__.*", "--from-beginning")
    assert reader.stdout.readline() == b"1\n"
    shell("produce", topic, input=b"2")
    assert reader.stdout.readline() == b"2\n"


def test_a_pattern_follows_new_topics_and_outlasts_deleted_ones(cli, topic):
    pattern = rf"{topic}-\d{{1,2}}"
    for name in ("1", "100"):
        cli("produce", f"{topic}-{name}", input=name.encode())
    assert cli("consume", "--pattern", pattern, "-e") == b"1\n"
    assert cli("consume", "--pattern", pattern, "-e", "-g", topic) == b"1\n"
    assert cli("consume", "--pattern", pattern, "-e", "-g", topic) == b""
    reader = cli.start("consume", "--pattern", pattern, "--from-beginning")
    assert reader.stdout.readline() == b"1\n"
    cli("topics", "delete", f"{topic}-1")
    cli("produce", f"{topic}-2", input=b"2")
    assert reader.stdout.readline() == b"2\n"
    assert "no topic's whole name" in cli.fails("consume", "--pattern", topic, "-e")
    assert "(" in cli.fails("consume", "--pattern", "a(")


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        ("t -g g --tail 5", "groups reset"),
        ("t -g g -p 0", "leave out --partition"),
        ("t --group=", "is empty"),
        ("t --pattern t", "or else give --pattern"),
    ],
)
def test_flags_that_do_not_go_with_a_group_are_refused(cli, words, advice):
    assert advice in cli.fails("consume", *words.split(), code=2)


def test_kafkas_console_consumer_takes_a_group_in_each_spelling(
    cli, standalone, cleanup, link, topic, tmp_path
):
    fill(cli, topic, range(4))
    (tmp_path / "client.properties").write_text(f"group.id = {topic}\r\n")
    tool = Shell(standalone, cleanup, link("kafka-console-consumer"))
    for n, words in enumerate(
        [
            ("--topic", topic, "--group", topic),
            ("--include", f"{topic}|none", "--group", topic),
            ("--topic", topic, "--consumer-property", f"group.id={topic}"),
            ("--topic", topic, "--consumer.config", tmp_path / "client.properties"),
        ]
    ):
        assert tool(*words, "--from-beginning", "--max-messages", 1) == b"%d\n" % n
    assert committed(cli, topic) == 4


def test_perf_reads_as_a_member(cli, topic):
    fill(cli, topic, range(1000))
    assert cli.json("perf", "consume", topic, "--group", topic, "-n", 400)["records"] == 400
    assert cli.json("perf", "consume", topic, "--group", topic)["records"] == 600
    assert committed(cli, topic) == 1000
